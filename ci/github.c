/* Reads a job of GitHub Actions, on github.com or Enterprise Server, and describes GitHub's API. */
#include <string.h>

#include "ci/forge.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static const char *in_event(const Ci *ci, const char *path) {
    return json_find_text(ci->event, path);
}

static void read_pull_request(Ci *ci, const char *commit) {
    json_to_size(json_find(ci->event, "pull_request.number"), &ci->number);
    if (!ci->number)
        json_to_size(json_get(ci->event, "number"), &ci->number);
    ci->head = ci_commit(in_event(ci, "pull_request.head.sha"));
    ci->merge = text_equal(commit, ci->head) ? NULL : commit;
    ci->base_commit = ci_commit(in_event(ci, "pull_request.base.sha"));
    ci->base_branch = in_event(ci, "pull_request.base.ref");
    if (!ci->base_branch)
        ci->base_branch = ci_variable(ci, "GITHUB_BASE_REF");
    ci->description = in_event(ci, "pull_request.body");
    const cJSON *label = NULL;
    cJSON_ArrayForEach(label, json_find(ci->event, "pull_request.labels")) {
        ci_add_label(ci, label);
    }
}

/* The pull request's number is in the name of the queue's branch: gh-readonly-queue/main/pr-12-COMMIT. */
static void read_merge_group(Ci *ci) {
    const char *branch = in_event(ci, "merge_group.head_ref");
    const char *last = branch ? strrchr(branch, '/') : NULL;
    const char *number = last ? text_after(last, "/pr-") : NULL;
    ci->number = number ? strtoul(number, NULL, 10) : 0;
    ci->queued = true;
    ci->base_commit = ci_commit(in_event(ci, "merge_group.base_sha"));
}

/* A push to the default branch is compared with the commit before it, and any other branch with the default
 * one. */
static void read_push(Ci *ci) {
    const char *default_branch = in_event(ci, "repository.default_branch");
    if (default_branch && !text_equal(default_branch, text_env("GITHUB_REF_NAME")))
        ci->base_branch = default_branch;
    else
        ci->base_commit = ci_commit(in_event(ci, "before"));
}

static void read_github(Ci *ci) {
    const char *api = ci_variable(ci, "GITHUB_API_URL"), *server = ci_variable(ci, "GITHUB_SERVER_URL"),
               *name = ci_variable(ci, "GITHUB_EVENT_NAME"), *event = ci_variable(ci, "GITHUB_EVENT_PATH"),
               *commit = ci_commit(ci_variable(ci, "GITHUB_SHA"));
    ci->api = api ? api : "https://api.github.com";
    ci->project = ci->status_project = ci_variable(ci, "GITHUB_REPOSITORY");
    if (server && ci->project && text_env("GITHUB_RUN_ID"))
        ci->job_url =
            ci_keep(ci, xprintf("%s/%s/actions/runs/%s", server, ci->project, text_env("GITHUB_RUN_ID")));
    ci->summary_path = ci_variable(ci, "GITHUB_STEP_SUMMARY");
    ci->output_path = ci_variable(ci, "GITHUB_OUTPUT");
    ci->event = event ? json_read_file(event, &(Error){0}) : NULL;
    ci->head = commit;
    if (json_get(ci->event, "workflow_run")) {
        ci->head = ci_commit(in_event(ci, "workflow_run.head_sha"));
        ci->job_url = in_event(ci, "workflow_run.html_url");
    } else if (json_get(ci->event, "pull_request") || text_env("GITHUB_BASE_REF")) {
        read_pull_request(ci, commit);
    } else if (json_get(ci->event, "merge_group")) {
        read_merge_group(ci);
    } else {
        read_push(ci);
    }
    ci->status_commit = ci->head;
    if (text_equal(name, "pull_request_target") || text_equal(name, "workflow_run"))
        ci->refusal = "this event's token can write, so it must not run a pull request's code. Measure on "
                      "pull_request, and use --post here";
}

static bool is_by_job(const cJSON *comment) {
    const char *author = json_find_text(comment, "user.login");
    return author && text_ends_with(author, "[bot]");
}

const ForgeKind GITHUB = {
    .variables = {"GITHUB_ACTIONS"},
    .token_variable = "GITHUB_TOKEN",
    .read = read_github,
    .is_by_job = is_by_job,
    .token_header = "Authorization: Bearer ",
    .accept = "application/vnd.github+json",
    .largest_comment = 65000,
    .projects = "repos",
    .pulls = "pulls",
    .threads = "issues",
    .comments = "comments",
    .update_method = "PATCH",
    .head_key = "head.sha",
    .author_key = "user.login",
    .user_key = "login",
    .context_key = "context",
    .states = {"success", "failure", "error", "failure"},
};
