/* Requests to a forge's API, with retries and paging. */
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
/* GitHub asks clients to wait a minute if a rate limit's reply gives no time. */
#define DEFAULT_WAIT_S 60.0
enum { MOST_OUTAGES = 3, MOST_PAGES = 1000 };

Forge forge_client(const Ci *ci, double timeout_s) {
    return (Forge){.ci = ci, .deadline_ns = clock_now_ns() + s_to_ns(timeout_s)};
}

/* False, without waiting, if `seconds` is NaN or would pass the deadline. A signal ends the wait
 * with false. */
static bool wait_s(const Forge *forge, double seconds) {
    int64_t now_ns = clock_now_ns();
    if (!(seconds <= ns_to_s(forge->deadline_ns - now_ns)))
        return false;
    for (int64_t until_ns = now_ns + s_to_ns(seconds); clock_now_ns() < until_ns && !interrupt_pending();)
        poll(NULL, 0, 50);
    return !interrupt_pending();
}

bool forge_back_off(Forge *forge) {
    bool is_outage = !forge->status || forge->status >= 500;
    if (!is_outage || forge->outages >= MOST_OUTAGES)
        return false;
    double seconds = ldexp(1, (int)forge->outages);
    forge->outages++;
    return wait_s(forge, seconds);
}

static double header_number(const HttpReply *reply, const char *name) {
    double value = NAN;
    return http_header(reply, name) && text_to_real(http_header(reply, name), &value) ? value : NAN;
}

/* How long a rate limit asks the client to wait, or NaN if the reply is no rate limit. The status 403 can
 * mean either a rate limit or a lack of permission. */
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
    return reply->status == 429 || strcasestr(buf_text(&reply->body), "rate limit") ? DEFAULT_WAIT_S : NAN;
}

static void describe_refusal(const HttpReply *reply, const cJSON *json, Error *err) {
    error_set(err, "the forge answered HTTP %ld", reply->status);
    if (!isnan(limited_for_s(reply)))
        error_append(err, ", a rate limit that outlasts --forge-timeout");
    else if (reply->status / 100 == 2)
        error_append(err, ", and not in JSON");
    if (json_text(json, "message"))
        error_append(err, ": %.200s", json_text(json, "message"));
}

/* Returns the reply's JSON, or NULL on failure. Release `reply` afterwards in either case. */
static cJSON *send_request(Forge *forge, HttpRequest request, bool repeatable, HttpReply *reply, Error *err) {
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
    if (forge->status)
        describe_refusal(reply, json, err);
    cJSON_Delete(json);
    return NULL;
}

cJSON *forge_call(Forge *forge, const char *method, const char *route, cJSON *body, bool repeatable,
                  Error *err) {
    char *url = xprintf("%s/%s", forge->ci->api, route), *text = json_print(body);
    HttpReply reply;
    cJSON *json = send_request(forge, (HttpRequest){.url = url, .json = text, .method = method}, repeatable,
                               &reply, err);
    http_reply_release(&reply);
    cJSON_Delete(body);
    free(text);
    free(url);
    return json;
}

/* The URL of a list's next page, which the caller frees, or NULL after the last. GitLab's page number is
 * preferred to the Link header: behind a proxy, its links may name another host, which must not get the
 * token. */
static char *next_page(const HttpReply *reply, const char *first) {
    double number = header_number(reply, "x-next-page");
    if (number > 0)
        return xprintf("%s&page=%.0f", first, number);
    /* The header is a list of items such as: <URL>; rel="next" */
    const char *links = http_header(reply, "link");
    const char *next = links ? strstr(links, "rel=\"next\"") : NULL;
    const char *start = next ? memrchr(links, '<', (size_t)(next - links)) : NULL;
    return start ? xstrndup(start + 1, strcspn(start + 1, ">")) : NULL;
}

bool forge_list(Forge *forge, const char *route, bool (*take)(void *context, const cJSON *item),
                void *context, Error *err) {
    char *first = xprintf("%s/%s?per_page=100", forge->ci->api, route);
    char *url = xstrdup(first);
    bool ok = true, found = false;
    for (size_t pages = 0; ok && url && !found; pages++) {
        if (pages == MOST_PAGES || !http_same_origin(url, first)) {
            ok = FAIL(err, "the forge's pages lead to another host, or have no end");
            break;
        }
        HttpReply reply;
        cJSON *page = send_request(forge, (HttpRequest){.url = url}, true, &reply, err);
        ok = page != NULL;
        if (ok && !cJSON_IsArray(page))
            ok = FAIL(err, "the forge's answer is not a list");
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
