# Measures the newest commits each night, and publishes the report on GitHub Pages, whose source must be set to
# GitHub Actions. `track` checks each new step with a paired comparison. The job fails on a regression until someone
# runs it by hand to mark that commit.
name: tokpace nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:
    inputs:
      commit:
        description: The commit of a reported change, if you want to mark it
      mark:
        description: Whether that change is accepted or was noise
        type: choice
        options: [accept, noise]
      note:
        description: The reason, which the report shows

permissions:
  actions: read
  contents: read

concurrency: tokpace-nightly

jobs:
  track:
    runs-on: ubuntu-latest
    outputs:
      reported: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      # The store is an artifact of the latest run on this branch. If the lookup fails, so does the job, since going
      # on would replace the history with an empty one.
      - name: Get the store
        id: store
        env:
          GH_TOKEN: ${{ github.token }}
        shell: bash
        run: |
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=tokpace-store&per_page=100" --jq '
            [.artifacts[] | select(.expired | not) | select(.workflow_run |
              .head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)]
            | max_by(.created_at).workflow_run.id // empty')
          [[ -z $run ]] || gh run download "$run" --name tokpace-store
          echo "first=$(git rev-list --first-parent --max-count 20 HEAD | tail -n 1)" >>"$GITHUB_OUTPUT"
      # Install what your build needs here.
      - uses: ./.github/actions/tokpace
        with:
          arguments: track ${{ steps.store.outputs.first }}..HEAD --db tokpace.db
          cache: nightly
          token: ""
      - if: inputs.commit
        name: Mark a change
        env:
          COMMIT: ${{ inputs.commit }}
          MARK: ${{ inputs.mark }}
          NOTE: ${{ inputs.note }}
        run: tokpace history --db tokpace.db "--$MARK" "$COMMIT" --note "$NOTE"
      - if: ${{ !cancelled() && steps.store.outcome == 'success' }}
        uses: actions/upload-artifact@v6
        with:
          name: tokpace-store
          path: tokpace.db
          overwrite: true
      - name: Write the report
        run: tokpace report --db tokpace.db --output tokpace-site/index.html
      - id: site
        uses: actions/upload-pages-artifact@v5
        with:
          path: tokpace-site
      - run: tokpace history --db tokpace.db --fail-on-new

  publish:
    needs: track
    if: ${{ !cancelled() && needs.track.outputs.reported == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v5
