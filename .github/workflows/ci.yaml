name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      CHROMIUM: google-chrome
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      # Ubuntu's default keeps Chromium from starting its sandbox.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
      - run: make lint
      # The cluster that `make e2e` would start needs cgroup v1, which these runners do not have.
      - run: kind create cluster --kubeconfig "$RUNNER_TEMP/kubeconfig" --wait 5m
      - run: make e2e E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig" E2E_LOAD='kind load image-archive'
