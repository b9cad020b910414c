# A fork's pull request has a token that cannot write, so this posts its result. It checks out only the default
# branch, restores no cache, and reads the result as data.
name: tokpace post

on:
  workflow_run:
    workflows: [tokpace]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write

jobs:
  post:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion) &&
      (github.event.workflow_run.head_repository.id != github.event.repository.id ||
       github.event.workflow_run.actor.login == 'dependabot[bot]')
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: tokpace-result
          path: ${{ runner.temp }}/result
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: ./ci/github
        with:
          arguments: gate --post ${{ runner.temp }}/result/tokpace-result.json
          cache: none
