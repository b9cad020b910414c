/* Reads a job of Gitea Actions or Forgejo Actions, and describes their API. Forgejo is a fork of Gitea, and
 * both give their jobs GitHub's variables and events. */
#include <string.h>

#include "ci/forge.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The id of the account that a job's own token acts as: gitea-actions or forgejo-actions. */
enum { ACTIONS_USER_ID = -2 };

static void read_gitea(Ci *ci) {
    GITHUB.read(ci);
    /* Not every version shows a job's summary, so nobody is sent there. */
    ci->summary_path = NULL;
    const char *url = text_env("GITHUB_SERVER_URL"), *run = text_env("GITHUB_RUN_NUMBER");
    size_t length = url ? strlen(url) : 0;
    const char *server =
        url ? ci_keep(ci, xstrndup(url, text_ends_with(url, "/") ? length - 1 : length)) : NULL;
    /* GitHub's own address must never stand in, since it would get this forge's token. */
    if (!text_env("GITHUB_API_URL"))
        ci->api = server ? ci_keep(ci, xprintf("%s/api/v1", server)) : NULL;
    /* A run's page goes by its number in the repository, and not by its id. */
    ci->job_url = server && ci->project && run
                      ? ci_keep(ci, xprintf("%s/%s/actions/runs/%s", server, ci->project, run))
                      : NULL;
    const char *const others[] = {"FORGEJO_TOKEN", "GITHUB_TOKEN"};
    for (size_t i = 0; !ci->token && i < COUNT_OF(others); i++)
        ci->token = ci_variable(ci, others[i]);
}

static bool is_by_job(const cJSON *comment) {
    return json_number(json_get(comment, "user"), "id", 0) == ACTIONS_USER_ID;
}

const ForgeKind GITEA = {
    .variables = {"GITEA_ACTIONS", "FORGEJO_ACTIONS"},
    .token_variable = "GITEA_TOKEN",
    .read = read_gitea,
    .is_by_job = is_by_job,
    .token_header = "Authorization: token ",
    .accept = "application/json",
    .largest_comment = 65000,
    .projects = "repos",
    .pulls = "pulls",
    .threads = "issues",
    .comments = "comments",
    .update_method = "PATCH",
    .head_key = "head.sha",
    .author_key = "user.login",
    .user_key = "login",
    .creator_key = "creator.login",
    .context_key = "context",
    .states = {"success", "failure", "error", "failure"},
};
