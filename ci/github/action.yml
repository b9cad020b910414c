name: tokpace
description: Measure LLM inference speed, and stop changes that make it slower

inputs:
  arguments:
    description: The words after "tokpace". They are split at spaces, and no shell reads them.
    default: gate
  token:
    description: For the comment and the status. The gate keeps it from builds and targets.
    default: ${{ github.token }}
  cache:
    description: A name under which builds and models are kept between runs, or "none".
    default: gate
  source:
    description: A git URL to build tokpace from, unless it is installed or this action is in its repository.
    default: ""
  ref:
    description: The branch, tag or commit of "source" to build.
    default: HEAD

outputs:
  verdict:
    description: slower, broken, faster, same or unsure; empty after an error
    value: ${{ steps.tokpace.outputs.verdict }}
  outcome:
    description: passed, failed, accepted, unsure, skipped or error
    value: ${{ steps.tokpace.outputs.outcome }}

runs:
  using: composite
  steps:
    - name: Install tokpace
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
        REF: ${{ inputs.ref }}
      run: |
        command -v tokpace && exit
        home=$GITHUB_ACTION_PATH/../..
        if [[ $SOURCE ]]; then
          home=$RUNNER_TEMP/tokpace
          git init -q "$home"
          git -C "$home" fetch -q --depth 1 -- "$SOURCE" "$REF"
          git -C "$home" checkout -q FETCH_HEAD
        elif [[ ! -f $home/ci/github/action.yml ]]; then
          echo "::error title=tokpace::Set this action's source to the git URL of tokpace."
          exit 2
        fi
        "$home/dev" build
        echo "$home/build/bin" >>"$GITHUB_PATH"

    - if: inputs.cache != 'none'
      uses: actions/cache/restore@v5
      with:
        path: |
          ~/.cache/tokpace
          ~/.cache/huggingface/hub
        key: tokpace-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache }}-${{ github.run_id }}-${{ github.run_attempt }}
        # A pull request also sees what the nightly run saved on the default branch.
        restore-keys: |
          tokpace-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache }}-
          tokpace-${{ runner.os }}-${{ runner.arch }}-

    # exec replaces the shell, so no parent process keeps the token in its environment for a build to read.
    - name: Run tokpace
      id: tokpace
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        TOKPACE_FORGE_TOKEN: ${{ inputs.token }}
      run: |
        read -r -d '' -a words <<<"$ARGUMENTS" || true
        exec tokpace "${words[@]}"

    - if: ${{ !cancelled() && inputs.cache != 'none' }}
      uses: actions/cache/save@v5
      with:
        path: |
          ~/.cache/tokpace
          ~/.cache/huggingface/hub
        key: tokpace-${{ runner.os }}-${{ runner.arch }}-${{ inputs.cache }}-${{ github.run_id }}-${{ github.run_attempt }}
