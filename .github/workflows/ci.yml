# Everything is in .ci/run, so that the same checks run on any Debian 12 machine.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      # Generated files are compared byte for byte with those of Debian 12's clang-14.
      image: golang:1.26-bookworm
      # The tests load eBPF, trace processes, and make namespaces and cgroups.
      options: --privileged --init --cgroupns=host
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Let root use the runner's checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
