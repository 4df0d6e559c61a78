$schema: catalog.schema.json
admins: [platform, {email: ann@example.com}]
templates:
  - name: site
    source: ./templates//site
    title: Web site
    description: A site.
    tags: [web]
    teams: [shop]
    targets: [dev, prod]
    environments: [acme/base]
    include: [../shared/, ../scripts/*.sh]
    deprecated: {v1.0.0: It loses data.}
    parameters:
      size: {choices: [small, large], default: small, label: Size, description: How big., order: 1}
      replicas: {type: integer, min: 1, max: 5, required: true}
      notes: {multiline: true, pattern: "[^<]*", patternMessage: Use no markup.}
      password: {secret: true, value: {fromEnv: SITE_PASSWORD}}
      zone: {immutable: true, when: {size: [large], replicas: 3}}
      upstream: {link: {template: site, output: url}}
      aws:region: {value: eu-west-1}
  - source: https://127.0.0.1:1/platform/templates.git
    tagPrefix: release-
    exclude: [test-*]
    deprecated: ["<2.0.0"]
teams:
  - name: shop
    members:
      - {group: shop-developers, rights: [edit, create]}
      - {group: auditors}
      - {email: bob@example.com, rights: [approve]}
    quota: {instances: 10, targets: {prod: 0}, templates: {site: 3}}
targets:
  - name: dev
    backend: file://state
    lifetime: 7d
  - name: prod
    description: For customers.
    teams: [shop]
    backend: {fromFile: secrets/backend}
    secretsProvider: awskms://alias/state
    env:
      AWS_PROFILE: prod
      AWS_SECRET_ACCESS_KEY: {fromEnv: PROD_KEY}
    parameters:
      code: 007
      aws:defaultTags: {tags: {env: prod}}
    policyPacks:
      - policies/base
      - {path: policies/prod, config: policies/prod.json}
    approval: always
    approvers: [{group: release-managers}]
    lifetime: {default: 30d, max: 90d, warning: 1d12h}
    protect: true
    driftCheck: 6h
    pod:
      image: runner:1
      serviceAccountName: prod
      template: {spec: {priority: 5}}
webhooks:
  - name: chat
    url: https://chat.example.com/hook
    secret: {fromEnv: CHAT_SECRET}
    events: [run.failed]
  - {name: slack, url: {fromEnv: SLACK_URL}, format: slack}
mirror:
  repository: git@git.example.com:platform/deployed.git
  branch: deployed
  folder: instances
