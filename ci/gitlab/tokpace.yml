# Stops a merge request that makes inference slower, and tracks the default branch in scheduled pipelines.
# For a comment and a status, set the masked variable GITLAB_TOKEN to a project access token with the api scope.
# The jobs are in the stage "test". They make merge request pipelines, so your other jobs need rules that put them
# there too, or "Pipelines must succeed" looks at these alone.

.tokpace:
  image: debian:12
  variables:
    # A git URL to build tokpace from, unless the image has it, and a branch, tag or commit of that.
    TOKPACE_SOURCE: ""
    TOKPACE_REF: HEAD
    GIT_DEPTH: 0
    GIT_SUBMODULE_STRATEGY: recursive
    TOKPACE_CACHE: $CI_PROJECT_DIR/.tokpace/cache
    HF_HUB_CACHE: $CI_PROJECT_DIR/.tokpace/hub
  # Merge requests share one cache, and protected branches have another, so the first merge request on a new base
  # builds that base. "unprotect: true" would join the two, and let any merge request plant a program that the
  # nightly job runs with the protected variables.
  cache:
    key: tokpace
    paths: [.tokpace/cache, .tokpace/hub]
    when: always
  before_script:
    - |
      if ! command -v tokpace; then
        command -v git || { apt-get update -qq && apt-get install -y -qq git ca-certificates; }
        home=$(mktemp -d)
        git init -q "$home"
        git -C "$home" fetch -q --depth 1 -- "${TOKPACE_SOURCE:?must be the git URL of tokpace}" "$TOKPACE_REF"
        git -C "$home" checkout -q FETCH_HEAD
        "$home/dev" build
        PATH=$home/build/bin:$PATH
      fi
      # The runner leaves the job's token in this URL, where a build could read it.
      git remote set-url origin "$CI_PROJECT_URL.git"
    # Install what your build needs here.

# The commit status is named tokpace, and no job may share its name.
tokpace-gate:
  extends: .tokpace
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      tokpace gate --result tokpace-result.json --junit tokpace-junit.xml
  artifacts:
    when: always
    paths: [tokpace-result.json]
    reports:
      junit: tokpace-junit.xml

# The store is kept in the project's package registry. To mark a change, run the schedule with TOKPACE_ACCEPT or
# TOKPACE_NOISE set to its commit, and TOKPACE_NOTE to the reason.
tokpace-nightly:
  extends: .tokpace
  resource_group: tokpace-nightly
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      command -v curl || { apt-get update -qq && apt-get install -y -qq --no-install-recommends curl; }
      url=$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/tokpace/1.0.0/tokpace.db
      code=$(curl -sSL --retry 3 -H "JOB-TOKEN: $CI_JOB_TOKEN" -o tokpace.db -w '%{http_code}' "$url")
      # Going on after any other answer would replace the history with an empty one.
      case $code in 200) ;; 404) rm -f tokpace.db ;; *) echo "The store cannot be had: HTTP $code" && exit 2 ;; esac
      status=0
      tokpace track "$(git rev-list --first-parent --max-count 20 HEAD | tail -n 1)..HEAD" --db tokpace.db || status=$?
      [ -z "${TOKPACE_ACCEPT:-}" ] || tokpace history --db tokpace.db --accept "$TOKPACE_ACCEPT" --note "${TOKPACE_NOTE:-}" || status=$?
      [ -z "${TOKPACE_NOISE:-}" ] || tokpace history --db tokpace.db --noise "$TOKPACE_NOISE" --note "${TOKPACE_NOTE:-}" || status=$?
      curl -sSf --retry 3 -H "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file tokpace.db "$url"
      tokpace report --db tokpace.db --output public/index.html
      exit $status
  pages: true
  artifacts:
    paths: [public, tokpace.db]

# A job of its own, so that the report is published before the pipeline fails.
tokpace-regressions:
  extends: .tokpace
  needs: [tokpace-nightly]
  cache: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      tokpace history --db tokpace.db --fail-on-new
