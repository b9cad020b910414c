# Stops a pull request that makes inference slower. This runs on Gitea and on Forgejo.
name: tokpace

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      # With the whole history fetched now, no token has to stay in the checkout, where a build could read it.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      # Install what your build needs here.
      - uses: ./.github/actions/tokpace
