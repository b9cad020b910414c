/* Reads a job of GitLab CI, and describes GitLab's API. A job's own token (CI_JOB_TOKEN) cannot write
 * comments, so posting needs another in GITLAB_TOKEN. */
#include "ci/forge.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static void read_merge_request(Ci *ci, const char *commit) {
    /* GitLab sets the source's commit only if the job runs on a merge commit: in a merged results pipeline,
     * or in a merge train. */
    const char *source = ci_commit(ci_variable(ci, "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")),
               *labels = text_env("CI_MERGE_REQUEST_LABELS");
    ci->head = source ? source : commit;
    ci->merge = text_equal(ci->head, commit) ? NULL : commit;
    ci->base_commit = ci_commit(
        ci_variable(ci, ci->merge ? "CI_MERGE_REQUEST_TARGET_BRANCH_SHA" : "CI_MERGE_REQUEST_DIFF_BASE_SHA"));
    ci->base_branch = ci->base_commit ? NULL : ci_variable(ci, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME");
    if (text_env("CI_MERGE_REQUEST_PROJECT_ID"))
        ci->project = ci_variable(ci, "CI_MERGE_REQUEST_PROJECT_ID");
    ci->description = ci_variable(ci, "CI_MERGE_REQUEST_DESCRIPTION");
    strings_split(&ci->labels, labels ? labels : "", ",");
}

static void read_gitlab(Ci *ci) {
    const char *commit = ci_commit(ci_variable(ci, "CI_COMMIT_SHA")),
               *number = text_env("CI_MERGE_REQUEST_IID");
    ci->api = ci_variable(ci, "CI_API_V4_URL");
    ci->project = ci->status_project = ci_variable(ci, "CI_PROJECT_ID");
    ci->job_url = ci_variable(ci, "CI_JOB_URL");
    ci->pipeline = ci_variable(ci, "CI_PIPELINE_ID");
    ci->head = ci->status_commit = commit;
    ci->number = number ? strtoul(number, NULL, 10) : 0;
    if (ci->number)
        read_merge_request(ci, commit);
    else if (text_equal(text_env("CI_COMMIT_BRANCH"), text_env("CI_DEFAULT_BRANCH")))
        ci->base_commit = ci_commit(ci_variable(ci, "CI_COMMIT_BEFORE_SHA"));
    else
        ci->base_branch = ci_variable(ci, "CI_DEFAULT_BRANCH");
}

const ForgeKind GITLAB = {
    .variables = {"GITLAB_CI"},
    .token_variable = "GITLAB_TOKEN",
    .read = read_gitlab,
    .token_header = "PRIVATE-TOKEN: ",
    .accept = "application/json",
    .largest_comment = 999000,
    .projects = "projects",
    .pulls = "merge_requests",
    .threads = "merge_requests",
    .comments = "notes",
    .update_method = "PUT",
    .updates_within_thread = true,
    .head_key = "sha",
    .author_key = "author.username",
    .user_key = "username",
    .context_key = "name",
    .states = {"success", "failed", "failed", "failed"},
};
