/* The sections of the manual that are not about a single command. */
#include "harness/cli/topics_and_completions.h"

static const char SYNTAX[] =
    "Options follow the command, as --name VALUE or --name=VALUE, and end at '--'. Letter case does not "
    "matter in their names. A default is shown in parentheses. An option overrides the same key in "
    "tokpace.ini.\n"
    "\n"
    "Numbers have a decimal point and no separators, whatever the locale. A TIME is in seconds, or has a "
    "unit: 500ms, 30s, 2m, 1h.\n"
    "\n"
    "'tokpace --version' names the build. Both programs have two more commands, for installers and shells:\n"
    "  manual [FOLDER]  print the manual as Markdown, or write it as man pages\n"
    "  complete -- WORD...  list the completions of the last word";

static const char OUTPUT[] =
    "Results go to standard output, and messages to standard error. With --format json, an error is also "
    "printed as {\"error\":...}. Progress is shown only on a terminal.\n"
    "\n"
    "On a terminal, help and tables fit its width. A table that is still too wide becomes a list. Commands "
    "and long "
    "paths are never broken. tokpace writes no colour and no other escape sequence, with or without "
    "NO_COLOR.\n"
    "\n"
    "If the output is piped to a program that stops reading, such as head, the exit status and the stored "
    "results are unchanged. Any other "
    "failure to write the results is an error.";

static const char EXIT_STATUS[] =
    "  0  done, and no regression\n"
    "  1  a regression: 'slower' or 'broken', a commit that 'bisect' names, or a regression that nobody has "
    "marked under 'history --fail-on-new'\n"
    "  2  an error\n"
    "  3  'unsure': the time budget ran out before there was a verdict. 'gate' then exits with 0 if a "
    "slowdown of 15% is ruled out, "
    "unless it has --fail-on-unsure.\n"
    "'bisect-step' has the statuses that git expects. After SIGINT, SIGTERM or SIGHUP, a measurement saves "
    "what it has and ends by that signal.";

static const char ENVIRONMENT[] =
    "An empty variable counts as unset.\n"
    "  TOKPACE_CACHE  the folder for converted models, builds and logs\n"
    "  XDG_CACHE_HOME, HOME  without TOKPACE_CACHE, that folder is $XDG_CACHE_HOME/tokpace, or "
    "~/.cache/tokpace. A relative "
    "XDG_CACHE_HOME is ignored.\n"
    "  TOKPACE_PROFILE  the default of --profile: auto, always or never\n"
    "  TOKPACE_LOCK  the lock file that lets only one measurement run at a time (/tmp/tokpace.lock)\n"
    "  TMPDIR  the folder for temporary files (/tmp)\n"
    "  PATH  where git, gnuplot and targets' programs are found, and tokpace-engine if it is not beside "
    "tokpace\n"
    "  COLUMNS  the terminal's width, in place of the one that it reports\n"
    "  TERM  'dumb' turns off the progress line\n"
    "  TOKPACE_API_KEY  a server's key, for both the client and tokpace-engine's servers\n"
    "  OPENAI_API_KEY  without TOKPACE_API_KEY, the key for servers on loopback and for OpenAI itself\n"
    "  SSL_CERT_FILE, CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE  the certificates to trust\n"
    "  http_proxy, https_proxy, no_proxy  as for curl; loopback is never proxied\n"
    "  TOKPACE_CUDA_MODULE  the path of the engine's CUDA back end\n"
    "  TOKPACE_CUDA_OVERLAP  off: that back end launches no kernel before the previous one has ended\n"
    "  TOKPACE_CUPTI  the libcupti.so with which a profile traces CUDA kernels, or 'none'\n"
    "  CUDA_HOME, CUDA_PATH  toolkits in which that library is looked for\n"
    "  CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER  which GPUs a target can use, and so which are read\n"
    "For models from the Hugging Face hub (docs/models.md):\n"
    "  HF_TOKEN, HUGGING_FACE_HUB_TOKEN, HF_TOKEN_PATH  the token, or its file\n"
    "  HF_HOME, HF_HUB_CACHE, HUGGINGFACE_HUB_CACHE  the place of the downloads\n"
    "  HF_ENDPOINT  another hub\n"
    "  HF_HUB_OFFLINE, TRANSFORMERS_OFFLINE  use only what is downloaded\n"
    "  HF_HUB_ETAG_TIMEOUT, HF_HUB_DOWNLOAD_TIMEOUT  seconds of silence before giving up (10)\n"
    "For an engine's releases (docs/releases.md):\n"
    "  GH_TOKEN, GITHUB_TOKEN  raises GitHub's limit on calls\n"
    "  MAMBA_EXE  the path of micromamba\n"
    "  TOKPACE_GITHUB_URL, TOKPACE_GITHUB_API_URL, TOKPACE_WHEELS_URL, TOKPACE_REGISTRY_URL  mirrors\n"
    "Read by the presets' builds:\n"
    "  TOKPACE_GPU  'cuda' or 'off', in place of looking for an NVIDIA GPU\n"
    "  CMAKE_ARGS  more options for CMake\n"
    "In CI jobs (docs/gate.md):\n"
    "  TOKPACE_FORGE_TOKEN, GITHUB_TOKEN, GITLAB_TOKEN  the token for comments and statuses\n"
    "  GITEA_TOKEN, FORGEJO_TOKEN  the same, on those forges\n"
    "  GITHUB_*, GITLAB_CI, CI_*  which job, commit and pull request this is\n"
    "  GITEA_ACTIONS, FORGEJO_ACTIONS  that the job is on those forges\n"
    "  SLURM_ARRAY_JOB_ID, SLURMD_NODENAME  the job that a shard belongs to, and the node whose builds it "
    "uses\n"
    "Set for a target's commands:\n"
    "  TOKPACE_PROJECT  the folder of tokpace.ini\n"
    "  TOKPACE_RELEASE  the folder of a preset's release\n"
    "  TOKPACE_MODEL, TOKPACE_CONTAINER  the model and the container's name, for a release's image\n"
    "  TOKPACE_SCRIPTS  the folder of the presets' scripts\n"
    "  TOKPACE_ARTIFACTS  the artifacts that a build in the cache must make\n"
    "  TOKPACE_CHILD_*  identifies the processes that tokpace must end\n"
    "  TOKPACE_HELD_LOCKS  keeps a tokpace that such a command starts from waiting for the outer one\n"
    "  CUDA_INJECTION64_PATH, TOKPACE_TRACE_SOCKET  in a profile, the CUDA tracer and where it reports\n"
    "  LD_LIBRARY_PATH  gains the folders of a cached build's libraries";

static const char FILES[] =
    "  tokpace.ini  the project's defaults and targets, here or at the top of the git work tree: "
    "docs/targets.md\n"
    "  .tokpace/results.db  the store, an SQLite file: docs/internals/store.md\n"
    "  SUITE.ini  the cases to measure: docs/suites.md\n"
    "  ~/.cache/tokpace, ~/.cache/huggingface/hub  the caches, which can be deleted: docs/install.md";

static const char SEE_ALSO[] =
    "The bundled engine is tokpace-engine(1). The pages named here are installed under share/doc/tokpace.\n"
    "\n"
    "Metrics, verdicts and JSON are in docs/measuring.md, the driver protocol in docs/targets.md, models' "
    "names "
    "in docs/models.md, and other tools' formats in docs/import.md. docs/compatibility.md says what is "
    "stable, "
    "and docs/input-limits.md how large an input may be.";

const Topic TOPICS[] = {
    {"Options and values", SYNTAX},
    {"Output", OUTPUT},
    {"Exit status", EXIT_STATUS},
    {"Environment", ENVIRONMENT},
    {"Files", FILES},
    {"See also", SEE_ALSO},
    {0},
};
