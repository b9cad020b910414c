#include "ci/post.h"

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/gate/outcome.h"
#include "reports/render/wording.h"

/* GitHub's limit, which is in characters and below GitLab's. */
enum { LONGEST_DESCRIPTION = 140 };

typedef struct {
    Forge *forge;
    const cJSON *result;
    char *context, *marker, *route; /* the last is that of the pull request's comments */
    char *user;                     /* whose token it is, or NULL for an app's */
    size_t id;                      /* of our comment, or 0 */
} Post;

static char *route_of(const Ci *ci, const char *collection, size_t number, const char *part) {
    return xprintf("%s/%s/%s/%zu%s%s", ci->forge->projects, ci->project, collection, number, *part ? "/" : "",
                   part);
}

static bool succeeded(cJSON *reply) {
    bool ok = reply != NULL;
    cJSON_Delete(reply);
    return ok;
}

static bool post_status(const Post *post, Error *err) {
    const Ci *ci = post->forge->ci;
    char *headline = outcome_headline(post->result),
         *route = xprintf("%s/%s/statuses/%s", ci->forge->projects, ci->status_project, ci->status_commit);
    Buf plain = {0}, cut = {0};
    utf8_add_printable(&plain, headline, "");
    /* GitHub refuses a character of four bytes here. */
    for (const char *c = buf_text(&plain); *c; c += (unsigned char)*c >= 0xF0 ? 4 : 1)
        buf_add(&cut, (unsigned char)*c >= 0xF0 ? "?" : c, 1);
    if (cut.data)
        shorten(cut.data, LONGEST_DESCRIPTION);
    cJSON *body = cJSON_CreateObject();
    json_add_text(body, "state", ci->forge->states[outcome_status(outcome_of(post->result))]);
    json_add_text(body, ci->forge->context_key, post->context);
    json_add_text(body, "description", buf_text(&cut));
    if (ci->job_url)
        json_add_text(body, "target_url", ci->job_url);
    if (ci->pipeline)
        cJSON_AddNumberToObject(body, "pipeline_id", strtod(ci->pipeline, NULL));
    bool ok = succeeded(forge_call(post->forge, "POST", route, body, true, err));
    buf_release(&cut);
    buf_release(&plain);
    free(route);
    free(headline);
    return ok || FAIL_IN(err, "the commit status");
}

/* Anyone can paste the marker, so the author counts too. */
static bool take_ours(void *context, const cJSON *comment) {
    Post *post = context;
    const char *author = cJSON_GetStringValue(json_find(comment, post->forge->ci->forge->author_key)),
               *body = json_text(comment, "body");
    return author && body && text_after(body, post->marker) &&
           (post->user ? text_equal(author, post->user) : text_ends_with(author, "[bot]")) &&
           json_to_size(json_get(comment, "id"), &post->id);
}

/* A workflow's token belongs to no user, and is refused. */
static bool find_user(Post *post, Error *err) {
    cJSON *user = forge_call(post->forge, "GET", "user", NULL, true, err);
    post->user = xstrdup(json_text(user, post->forge->ci->forge->user_key));
    return succeeded(user) || post->forge->status == 403 || post->forge->status == 404;
}

static bool send_comment(const Post *post, size_t limit, Error *err) {
    const Ci *ci = post->forge->ci;
    const ForgeKind *kind = ci->forge;
    Buf text = {0};
    buf_puts(&text, post->marker);
    report_outcome(report_format("md", err), post->result, limit - MIN(limit, text.length), &text);
    cJSON *body = cJSON_CreateObject();
    json_add_text(body, "body", text.data);
    char *route = !post->id                     ? xstrdup(post->route)
                  : kind->updates_within_thread ? xprintf("%s/%zu", post->route, post->id)
                                                : xprintf("%s/%s/%s/%s/%zu", kind->projects, ci->project,
                                                          kind->threads, kind->comments, post->id);
    bool ok = succeeded(
        forge_call(post->forge, post->id ? kind->update_method : "POST", route, body, post->id != 0, err));
    free(route);
    buf_release(&text);
    return ok;
}

/* A request that failed may still have made the comment, so each try looks for it first. */
static bool write_comment(Post *post, bool creates, Error *err) {
    Forge *forge = post->forge;
    size_t limit = forge->ci->forge->largest_comment;
    for (size_t outages = 0;; outages = forge->outages) {
        post->id = 0;
        if (!forge_list(forge, post->route, take_ours, post, err))
            return false;
        if ((!post->id && !creates) || send_comment(post, limit, err))
            return true;
        /* It was deleted meanwhile, or this forge takes less than the usual. */
        if (post->id && forge->status == 404 && creates) {
            post->id = 0;
            return send_comment(post, limit, err);
        }
        forge->outages = MAX(forge->outages, outages);
        if (limit && (forge->status == 422 || forge->status == 413))
            limit = 0;
        else if (!forge_back_off(forge))
            return false;
    }
}

/* An older job must not write over a newer one's comment. */
static bool post_comment(Post *post, const Progress *progress, Error *err) {
    const Ci *ci = post->forge->ci;
    const char *when = cJSON_GetStringValue(json_find(post->result, "gate.comment"));
    size_t number = ci->number;
    if (!number)
        json_to_size(json_find(post->result, "gate.number"), &number);
    if (!number || ci->queued || text_equal(when, "never"))
        return true;
    char *route = route_of(ci, ci->forge->pulls, number, "");
    cJSON *pull = forge_call(post->forge, "GET", route, NULL, true, err);
    const char *newest = cJSON_GetStringValue(json_find(pull, ci->forge->head_key));
    bool ok = pull || ci->number, current = newest ? text_equal(newest, ci->head) : ci->number != 0;
    if (ok && !current)
        progress_notice(progress,
                        "No comment: the pull request's newest commit is not the one that was measured.");
    post->route = route_of(ci, ci->forge->threads, number, ci->forge->comments);
    bool creates = text_equal(when, "always") || outcome_is_news(post->result);
    ok = ok && (!current || (find_user(post, err) && write_comment(post, creates, err)));
    cJSON_Delete(pull);
    free(route);
    return ok || FAIL_IN(err, "the comment");
}

static bool check_job(const Ci *ci, Error *err) {
    if (!ci->forge || !ci->api || !ci->project || !ci->status_project || !ci->status_commit)
        return FAIL(err, "this is not a job of GitHub Actions or GitLab CI");
    return ci->token || FAIL(err, "%s is not set", ci->forge->token_variable);
}

bool post_result(Forge *forge, const cJSON *result, const char *name, const Progress *progress, Error *err) {
    if (!check_job(forge->ci, err))
        return false;
    if (!text_equal(cJSON_GetStringValue(json_find(result, "gate.change")), forge->ci->head))
        return FAIL(err, "the result is not that of this job's commit, %.12s", forge->ci->head);
    Post post = {forge, result, .context = xprintf("tokpace%s%s", name ? "/" : "", name ? name : "")};
    post.marker = xprintf("<!-- %s -->\n", post.context);
    Error later;
    bool stated = post_status(&post, err);
    long refusal = stated ? 0 : forge->status;
    bool commented = post_comment(&post, progress, stated ? err : &later);
    if (!stated && !commented)
        error_append(err, "; %s", later.message);
    if (!commented && (refusal == 403 || forge->status == 403))
        error_append(err, ". The token may be read-only, as a fork's is");
    free(post.context);
    free(post.marker);
    free(post.route);
    free(post.user);
    return stated && commented;
}

static bool take_label(void *ci, const cJSON *label) {
    ci_add_label(ci, label);
    return false;
}

bool post_read_labels(Forge *forge, Ci *ci, Error *err) {
    char *route = check_job(ci, err) ? route_of(ci, ci->forge->threads, ci->number, "labels") : NULL;
    bool ok = route && forge_list(forge, route, take_label, ci, err);
    free(route);
    return ok;
}
