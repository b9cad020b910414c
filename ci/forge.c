#include "ci/forge.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "common/net/http.h"
#include "common/os/clock.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define TIMEOUT_S 20.0
/* What GitHub asks for where a limit names no time. */
#define USUAL_WAIT_S 60.0
enum { MOST_OUTAGES = 3, MOST_PAGES = 1000 };

Forge forge_client(const Ci *ci, double timeout_s) {
    return (Forge){.ci = ci, .deadline_ns = clock_now_ns() + s_to_ns(timeout_s)};
}

/* False, without waiting, if `seconds` is NaN or would pass the deadline. A signal ends the wait with false.
 */
static bool wait_s(const Forge *forge, double seconds) {
    int64_t now_ns = clock_now_ns();
    if (!(seconds <= ns_to_s(forge->deadline_ns - now_ns)))
        return false;
    for (int64_t until_ns = now_ns + s_to_ns(seconds); clock_now_ns() < until_ns && !interrupt_pending();)
        poll(NULL, 0, 50);
    return !interrupt_pending();
}

bool forge_back_off(Forge *forge) {
    return (!forge->status || forge->status >= 500) && forge->outages < MOST_OUTAGES &&
           wait_s(forge, ldexp(1, (int)forge->outages++));
}

static double header_number(const HttpReply *reply, const char *name) {
    double value = NAN;
    return http_header(reply, name) && text_to_real(http_header(reply, name), &value) ? value : NAN;
}

/* NaN unless the reply is a rate limit. A 403 may also be a plain refusal. */
static double limited_for_s(const HttpReply *reply) {
    if (reply->status != 403 && reply->status != 429)
        return NAN;
    double seconds = header_number(reply, "retry-after");
    if (isnan(seconds) && (header_number(reply, "x-ratelimit-remaining") == 0 ||
                           header_number(reply, "ratelimit-remaining") == 0))
        seconds = fmax(header_number(reply, "x-ratelimit-reset"), header_number(reply, "ratelimit-reset")) -
                  (double)time(NULL);
    if (!isnan(seconds))
        return fmax(seconds, 1);
    return reply->status == 429 || strcasestr(buf_text(&reply->body), "rate limit") ? USUAL_WAIT_S : NAN;
}

/* Release `reply` afterwards, even on failure. */
static cJSON *exchange(Forge *forge, HttpRequest request, bool repeatable, HttpReply *reply, Error *err) {
    const Ci *ci = forge->ci;
    char *header = xprintf("%s%s", ci->forge->token_header, ci->token);
    request.secret_header = header;
    request.accept = ci->forge->accept;
    request.timeout_s = fmin(TIMEOUT_S, fmax(ns_to_s(forge->deadline_ns - clock_now_ns()), 2));
    *reply = (HttpReply){0};
    do {
        http_reply_release(reply);
        forge->status = http_send(&request, reply, err) ? reply->status : 0;
    } while (wait_s(forge, limited_for_s(reply)) || (repeatable && forge_back_off(forge)));
    free(header);
    cJSON *json = forge->status ? json_parse(buf_text(&reply->body), reply->body.length) : NULL;
    if (forge->status / 100 == 2 && json) {
        forge->outages = 0;
        return json;
    }
    const char *message = json_text(json, "message");
    if (forge->status)
        error_set(err, "the forge answered HTTP %ld%s%s%.200s", forge->status,
                  !isnan(limited_for_s(reply)) ? ", a rate limit that outlasts --forge-timeout"
                  : forge->status / 100 == 2   ? ", and not in JSON"
                                               : "",
                  message ? ": " : "", message ? message : "");
    cJSON_Delete(json);
    return NULL;
}

cJSON *forge_call(Forge *forge, const char *method, const char *route, cJSON *body, bool repeatable,
                  Error *err) {
    char *url = xprintf("%s/%s", forge->ci->api, route), *text = json_print(body);
    HttpReply reply;
    cJSON *json =
        exchange(forge, (HttpRequest){.url = url, .json = text, .method = method}, repeatable, &reply, err);
    http_reply_release(&reply);
    cJSON_Delete(body);
    free(text);
    free(url);
    return json;
}

/* The token goes to no other host, whatever a link says. So GitLab's number comes first: behind a proxy, its
 * links may name another. */
static char *next_page(const HttpReply *reply, const char *first) {
    double number = header_number(reply, "x-next-page");
    if (number > 0)
        return xprintf("%s&page=%.0f", first, number);
    const char *links = http_header(reply, "link"), *next = links ? strstr(links, "rel=\"next\"") : NULL,
               *start = next ? memrchr(links, '<', (size_t)(next - links)) : NULL;
    return start ? xstrndup(start + 1, strcspn(start + 1, ">")) : NULL;
}

bool forge_list(Forge *forge, const char *route, bool (*take)(void *context, const cJSON *item),
                void *context, Error *err) {
    char *first = xprintf("%s/%s?per_page=100", forge->ci->api, route), *url = xstrdup(first);
    bool ok = true, found = false;
    for (size_t pages = 0; ok && url && !found; pages++) {
        HttpReply reply = {0};
        ok = (pages < MOST_PAGES && http_same_origin(url, first)) ||
             FAIL(err, "the forge's pages lead to another host, or have no end");
        cJSON *page = ok ? exchange(forge, (HttpRequest){.url = url}, true, &reply, err) : NULL;
        ok = page && (cJSON_IsArray(page) || FAIL(err, "the forge's answer is not a list"));
        for (const cJSON *item = ok ? page->child : NULL; item && !found; item = item->next)
            found = take(context, item);
        free(url);
        url = next_page(&reply, first);
        cJSON_Delete(page);
        http_reply_release(&reply);
    }
    free(url);
    free(first);
    return ok;
}
