# Runs everything that a change must pass on Linux, and the quick tests on macOS.
name: tests

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The C files are formatted by Debian 12's clang-format, and other versions lay some lines out differently.
    container:
      image: debian:12
      # Some tests kill processes, and wait until an init process has reaped the orphans.
      options: --init
    steps:
      - name: Install what the next steps need
        run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates curl bzip2 procps
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Let git read a checkout that belongs to the runner's user
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # On macOS, ./dev only prints the command that installs what is missing.
      - name: Install the formulas of tools/packages.txt
        run: >-
          awk '($1 == "build" || $1 == "test") && $6 != "-" && $6 != "xcode" { print $6 }' tools/packages.txt |
          sort -u | xargs brew install
      - run: ./dev test fast
