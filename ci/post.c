/* The calls that post a result. They are the same for every forge, apart from the words in its ForgeKind. */
#include "ci/post.h"

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/gate/gate_report.h"
#include "reports/render/wording.h"

/* The length of a commit status's description. GitHub allows 140 characters, and GitLab more. */
enum { LONGEST_DESCRIPTION = 140 };

typedef struct {
    Forge *forge;
    const GateResult *result;
    char *context;        /* the name of the commit status */
    char *marker;         /* the hidden first line by which a later run finds the comment */
    char *comments_route; /* the list of the pull request's comments */
    char *user;           /* the token's owner, or NULL if the token is an app's */
    size_t comment_id;    /* the comment that an earlier run left, or 0 */
} Post;

/* The route PROJECTS/PROJECT/collection/number/part, where `part` may be empty. The caller frees it. */
static char *route_of(const Ci *ci, const char *collection, size_t number, const char *part) {
    return xprintf("%s/%s/%s/%zu%s%s", ci->forge->projects, ci->project, collection, number, *part ? "/" : "",
                   part);
}

/* Deletes the reply of forge_call. */
static bool succeeded(cJSON *reply) {
    bool ok = reply != NULL;
    cJSON_Delete(reply);
    return ok;
}

/* The headline, cut to fit a commit status. The caller frees it. */
static char *status_description(const GateResult *result) {
    char *headline = gate_headline(result);
    Buf plain = {0}, text = {0};
    utf8_add_printable(&plain, headline, "");
    for (const char *c = buf_text(&plain); *c;) {
        /* GitHub refuses a description with a character of four bytes, such as an emoji. */
        bool has_four_bytes = (unsigned char)*c >= 0xF0;
        buf_add(&text, has_four_bytes ? "?" : c, 1);
        c += has_four_bytes ? 4 : 1;
    }
    char *description = xstrdup(buf_text(&text));
    shorten(description, LONGEST_DESCRIPTION);
    buf_release(&text);
    buf_release(&plain);
    free(headline);
    return description;
}

static bool post_status(Post *post, Error *err) {
    const Ci *ci = post->forge->ci;
    char *route = xprintf("%s/%s/statuses/%s", ci->forge->projects, ci->status_project, ci->status_commit);
    char *description = status_description(post->result);
    cJSON *body = cJSON_CreateObject();
    json_add_text(body, "state", ci->forge->states[gate_outcome_exit_status(gate_outcome(post->result))]);
    json_add_text(body, ci->forge->context_key, post->context);
    json_add_text(body, "description", description);
    if (ci->job_url)
        json_add_text(body, "target_url", ci->job_url);
    if (ci->pipeline)
        cJSON_AddNumberToObject(body, "pipeline_id", strtod(ci->pipeline, NULL));
    cJSON *status = forge_call(post->forge, "POST", route, body, true, err);
    /* A token may be allowed to post, and not to ask whose it is. */
    if (ci->forge->creator_key)
        post->user = xstrdup(json_find_text(status, ci->forge->creator_key));
    bool ok = succeeded(status);
    free(description);
    free(route);
    return ok || FAIL_IN(err, "the commit status");
}

/* Keeps the comment's id if an earlier run wrote the comment. Anyone can paste the marker, so the author must
 * match too. */
static bool take_own_comment(void *context, const cJSON *comment) {
    Post *post = context;
    const ForgeKind *kind = post->forge->ci->forge;
    const char *author = json_find_text(comment, kind->author_key);
    const char *body = json_text(comment, "body");
    if (!author || !body || !text_after(body, post->marker))
        return false;
    bool is_ours = post->user ? text_equal(author, post->user) : kind->is_by_job && kind->is_by_job(comment);
    return is_ours && json_to_size(json_get(comment, "id"), &post->comment_id);
}

/* Asks whose token this is. The forge refuses that question for a workflow's token, which belongs to no user,
 * so a refusal is not an error. */
static bool find_user(Post *post, Error *err) {
    if (post->user)
        return true;
    cJSON *user = forge_call(post->forge, "GET", "user", NULL, true, err);
    post->user = xstrdup(json_text(user, post->forge->ci->forge->user_key));
    return succeeded(user) || post->forge->status == 403 || post->forge->status == 404;
}

/* Where the comment is created or, if it exists, updated. The caller frees the route. */
static char *comment_route(const Post *post) {
    const Ci *ci = post->forge->ci;
    const ForgeKind *kind = ci->forge;
    if (!post->comment_id)
        return xstrdup(post->comments_route);
    if (kind->updates_within_thread)
        return xprintf("%s/%zu", post->comments_route, post->comment_id);
    return xprintf("%s/%s/%s/%s/%zu", kind->projects, ci->project, kind->threads, kind->comments,
                   post->comment_id);
}

/* Creates or updates the comment, with as much detail as fits in `limit` bytes. */
static bool send_comment(const Post *post, size_t limit, Error *err) {
    Buf text = {0};
    buf_puts(&text, post->marker);
    report_gate(report_format("md", err), post->result, limit - MIN(limit, text.length), &text);
    cJSON *body = cJSON_CreateObject();
    json_add_text(body, "body", text.data);
    bool updates = post->comment_id != 0;
    const char *method = updates ? post->forge->ci->forge->update_method : "POST";
    char *route = comment_route(post);
    bool ok = succeeded(forge_call(post->forge, method, route, body, updates, err));
    free(route);
    buf_release(&text);
    return ok;
}

/* Updates the comment of an earlier run. If there is none and `creates` is set, adds one. A request that
 * failed may still have added the comment, so each try starts by searching for it. */
static bool write_comment(Post *post, bool creates, Error *err) {
    Forge *forge = post->forge;
    size_t limit = forge->ci->forge->largest_comment;
    for (size_t outages = 0;; outages = forge->outages) {
        post->comment_id = 0;
        if (!forge_list(forge, post->comments_route, take_own_comment, post, err))
            return false;
        if ((!post->comment_id && !creates) || send_comment(post, limit, err))
            return true;
        /* Someone deleted the comment after the search found it. */
        if (post->comment_id && forge->status == 404 && creates) {
            post->comment_id = 0;
            return send_comment(post, limit, err);
        }
        /* The search succeeded and so reset the count of outages, which must limit these tries too. */
        forge->outages = MAX(forge->outages, outages);
        /* A forge may allow shorter comments than usual. Then the shortest form is tried. */
        if (limit && (forge->status == 422 || forge->status == 413))
            limit = 0;
        else if (!forge_back_off(forge))
            return false;
    }
}

/* Sets `*current` to whether the job's commit is still the pull request's newest. If the forge does not say,
 * a number from the job's own environment is trusted, and a number from a result's file is not. */
static bool check_newest_commit(Forge *forge, size_t number, bool *current, Error *err) {
    const Ci *ci = forge->ci;
    bool trusted = ci->number != 0;
    char *route = route_of(ci, ci->forge->pulls, number, "");
    cJSON *pull = forge_call(forge, "GET", route, NULL, true, err);
    const char *newest = json_find_text(pull, ci->forge->head_key);
    *current = newest ? text_equal(newest, ci->head) : trusted;
    free(route);
    return succeeded(pull) || trusted;
}

static bool post_comment(Post *post, const Progress *progress, Error *err) {
    const Ci *ci = post->forge->ci;
    const GateDetails *gate = &post->result->gate;
    size_t number = ci->number ? ci->number : gate->pull_number;
    if (!number || ci->queued || gate->comment == COMMENT_NEVER)
        return true;
    bool current = false;
    if (!check_newest_commit(post->forge, number, &current, err))
        return FAIL_IN(err, "the comment");
    /* An older job must not write over the comment of a newer one. */
    if (!current) {
        progress_notice(progress,
                        "No comment: the pull request's newest commit is not the one that was measured.");
        return true;
    }
    post->comments_route = route_of(ci, ci->forge->threads, number, ci->forge->comments);
    bool ok = find_user(post, err) && write_comment(post, gate_needs_comment(post->result), err);
    return ok || FAIL_IN(err, "the comment");
}

static bool check_job(const Ci *ci, Error *err) {
    if (!ci->forge || !ci->api || !ci->project || !ci->status_project || !ci->status_commit)
        return FAIL(err, "this is not a job of GitHub, GitLab, Gitea or Forgejo");
    return ci->token || FAIL(err, "%s is not set", ci->forge->token_variable);
}

bool post_result(Forge *forge, const GateResult *result, const char *name, const Progress *progress,
                 Error *err) {
    if (!check_job(forge->ci, err))
        return false;
    if (!text_equal(result->gate.change, forge->ci->head))
        return FAIL(err, "the result is not that of this job's commit, %.12s", forge->ci->head);
    Post post = {.forge = forge, .result = result};
    post.context = name ? xprintf("tokpace/%s", name) : xstrdup("tokpace");
    post.marker = xprintf("<!-- %s -->\n", post.context);

    bool status_posted = post_status(&post, err);
    bool status_forbidden = !status_posted && forge->status == 403;
    Error comment_error;
    bool commented = post_comment(&post, progress, status_posted ? err : &comment_error);
    if (!status_posted && !commented)
        error_append(err, "; %s", comment_error.message);
    if (!commented && (status_forbidden || forge->status == 403))
        error_append(err, ". The token may be read-only, as a fork's is");
    free(post.context);
    free(post.marker);
    free(post.comments_route);
    free(post.user);
    return status_posted && commented;
}

static bool take_label(void *ci, const cJSON *label) {
    ci_add_label(ci, label);
    return false;
}

bool post_read_labels(Forge *forge, Ci *ci, Error *err) {
    if (!check_job(ci, err))
        return false;
    char *route = route_of(ci, ci->forge->threads, ci->number, "labels");
    bool ok = forge_list(forge, route, take_label, ci, err);
    free(route);
    return ok;
}
