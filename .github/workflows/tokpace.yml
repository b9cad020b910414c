# Stops a pull request that makes inference slower.
name: tokpace

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions:
  contents: read
  pull-requests: write
  statuses: write

concurrency:
  group: tokpace-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      # The whole history, so that no token has to stay in the checkout, where a build could read it.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: ./ci/github
        with:
          arguments: gate --result tokpace-result.json --junit tokpace-junit.xml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: tokpace-result
          path: |
            tokpace-result.json
            tokpace-junit.xml
          overwrite: true
