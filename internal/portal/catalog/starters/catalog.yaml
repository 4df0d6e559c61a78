# What `stackyard serve` offers when it is given no catalog. Any catalog can name these sources.
templates:
  - name: static-site
    source: builtin:static-site
    tags: [no account needed, web]
    parameters:
      title: {label: Title, order: 1, pattern: ".{1,80}", patternMessage: Enter one line of up to 80 characters.}
      message: {label: Message, order: 2, multiline: true}
      theme: {label: Theme, order: 3, choices: [light, dark, sepia]}
      columns: {label: Columns, order: 4, min: 1, max: 4}
      showFooter: {label: Show the footer, order: 5}
      editorPassword: {label: Editor's password, order: 6}

  - name: team-handbook
    source: builtin:team-handbook
    tags: [no account needed, web, sub-programs]
    parameters:
      team: {label: Team name, order: 1, pattern: ".{1,60}", patternMessage: Enter one line of up to 60 characters.}
      mission: {label: What the team does, order: 2, multiline: true}
      onCall: {label: Who to call, order: 3, multiline: true}
      colour: {label: Colour, order: 4, choices: [teal, indigo, crimson, darkorange]}

  - name: demo-database
    source: builtin:demo-database
    tags: [no account needed, links]
    parameters:
      database:
        label: Database name
        order: 1
        immutable: true
        pattern: "[a-z][a-z0-9]{0,29}"
        patternMessage: Use up to 30 lower-case letters and digits, starting with a letter.
      password: {label: Password, order: 2, pattern: "[A-Za-z0-9_-]{8,64}", patternMessage: "Use 8 to 64 letters, digits, hyphens and underscores."}
      tier: {label: Tier, order: 3, choices: [small, large]}
      backupHour: {label: Backup hour, order: 4, min: 0, max: 23, when: {tier: large}}

  - name: demo-service
    source: builtin:demo-service
    tags: [no account needed, links]
    parameters:
      databaseUrl: {label: Database, order: 1, link: {template: demo-database, output: url}}
      hosts: {label: Host names, order: 2}

  - name: kubernetes-namespace
    source: builtin:kubernetes-namespace
    tags: [kubernetes]
    parameters:
      team:
        label: Team
        order: 1
        pattern: "[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?"
        patternMessage: Use up to 40 lower-case letters, digits and hyphens, with no hyphen at either end.
      cpus: {label: CPUs, order: 2, min: 1, max: 64}
      memory: {label: Memory, order: 3, choices: [2Gi, 4Gi, 8Gi, 16Gi, 32Gi, 64Gi]}
      pods: {label: Pods, order: 4, min: 1, max: 500}

  - name: kubernetes-web-app
    source: builtin:kubernetes-web-app
    tags: [kubernetes, web]
    parameters:
      appName:
        label: Application name
        order: 1
        pattern: "[a-z]([a-z0-9-]{0,38}[a-z0-9])?"
        patternMessage: Use up to 40 lower-case letters, digits and hyphens, starting with a letter and not ending with a hyphen.
      namespace:
        label: Namespace
        order: 2
        pattern: "default|team-[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?"
        patternMessage: Enter default, or a team's namespace such as team-payments.
      image:
        label: Container image
        order: 3
        pattern: "[A-Za-z0-9][A-Za-z0-9._/:@-]{0,254}"
        patternMessage: Enter an image's name and tag, such as acme/shop:1.4.
      port: {label: Port, order: 4, min: 1024, max: 65535}
      replicas: {label: Replicas, order: 5, min: 1, max: 10}
      memory: {label: Memory for each replica, order: 6, choices: [64Mi, 128Mi, 256Mi, 512Mi, 1Gi]}
      message: {label: Message, order: 7}
      apiKey: {label: API key, order: 8}
