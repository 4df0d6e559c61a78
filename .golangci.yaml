version: "2"

run:
  timeout: 30m
  build-tags: [aws, e2e, goinstall]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/stackyard-dev/stackyard]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, revive, unconvert]
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        run:
          files: ["**/internal/run/**", "!$test"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard, desc: run holds plain values}
            - {pkg: github.com/pulumi, desc: run holds plain values}
        public:
          files: ["**/api/v1*/**", "**/sdk/go/**", "!$test"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal, desc: public packages stand alone}
        outside-the-engine:
          files:
            - "**/internal/archive/**"
            - "**/internal/git/**"
            - "**/internal/network/**"
            - "**/internal/secrecy/**"
            - "**/internal/source/**"
            - "**/internal/program/**"
            - "**/internal/checkout/**"
            - "**/internal/home/**"
            - "**/internal/executor/**"
            - "**/internal/operator/**"
            - "**/internal/portal/**"
          deny:
            - {pkg: github.com/pulumi/pulumi/pkg/v3, desc: Pulumi's pkg/v3 is not a stable API}
            - {pkg: github.com/stackyard-dev/stackyard/internal/engine, desc: only a runner holds the engine}
            - {pkg: github.com/stackyard-dev/stackyard/internal/state, desc: only a runner holds the engine}
            - {pkg: github.com/stackyard-dev/stackyard/internal/provider, desc: only a runner holds the engine}
            - {pkg: github.com/stackyard-dev/stackyard/internal/component, desc: only a runner holds the engine}
            - {pkg: github.com/stackyard-dev/stackyard/internal/language, desc: only a runner holds the engine}
        ways-in:
          files: ["**/internal/**", "!**/internal/cli/**", "!**/internal/operator/**", "!**/internal/portal/**", "!**/internal/testkit/portaltest/**"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal/cli, desc: the core knows no way in}
            - {pkg: github.com/stackyard-dev/stackyard/internal/operator, desc: the core knows no way in}
            - {pkg: github.com/stackyard-dev/stackyard/internal/portal, desc: the core knows no way in}
        below-source:
          files: ["**/internal/archive/**", "**/internal/git/**", "**/internal/network/**", "!$test"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal/source, desc: "imports go source, git, network, archive"}
        masking:
          files: ["**/internal/**", "!**/internal/secrecy/**"]
          deny:
            - {pkg: github.com/pulumi/pulumi/sdk/v3/go/common/util/logging, desc: secrecy does all masking}
        operator:
          files: ["**/internal/operator/**"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal/portal, desc: the servers stand apart}
        portal:
          files: ["**/internal/portal/**"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal/operator, desc: the servers stand apart}
        below-the-engine:
          files: ["**/internal/state/**", "**/internal/provider/**", "**/internal/component/**", "**/internal/language/**"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal/engine, desc: "imports go engine, provider, component, language"}
        below-the-provider:
          files: ["**/internal/component/**", "**/internal/language/**"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal/provider, desc: "imports go engine, provider, component, language"}
        below-the-component:
          files: ["**/internal/language/**"]
          deny:
            - {pkg: github.com/stackyard-dev/stackyard/internal/component, desc: "imports go engine, provider, component, language"}
