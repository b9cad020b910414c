#include "common/net/http.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/os/clock.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "common/util/version.h"

enum { MOST_REDIRECTS = 10, LARGEST_KEPT_BODY = 32 << 20 };

typedef struct {
    const HttpRequest *request;
    HttpReply *reply;
    CURL *curl;
    Error *err;
    bool refused; /* a callback stopped the transfer, and `err` has the reason */
    int64_t checked_ns, silent_ns;
} Transfer;

static size_t on_header(char *bytes, size_t size, size_t count, void *context) {
    HttpReply *reply = context;
    char *line = xstrndup(bytes, size * count);
    if (text_after(line, "HTTP/"))
        strings_release(&reply->headers);
    else
        strings_add(&reply->headers, text_trim(line));
    free(line);
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    const HttpRequest *request = transfer->request;
    HttpReply *reply = transfer->reply;
    transfer->silent_ns = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    if (reply->status / 100 == 2 && request->take) {
        transfer->refused = !request->take(request->context, reply, bytes, size * count, transfer->err);
    } else if (reply->body.length < LARGEST_KEPT_BODY) {
        buf_add(&reply->body, bytes, size * count);
    } else {
        error_set(transfer->err, "the reply is over %d MiB", LARGEST_KEPT_BODY >> 20);
        transfer->refused = true;
    }
    return transfer->refused ? 0 : size * count;
}

/* libcurl calls this at least once a second. A longer gap means that this process was suspended, so no gap
 * counts for more than two seconds of silence. */
static int on_progress(void *context, curl_off_t size, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    (void)size, (void)received, (void)to_send, (void)sent;
    Transfer *transfer = context;
    int64_t now_ns = clock_now_ns();
    transfer->silent_ns += MIN(now_ns - transfer->checked_ns, 2 * NS_PER_S);
    transfer->checked_ns = now_ns;
    if (interrupt_pending()) {
        error_set_interrupted(transfer->err);
        transfer->refused = true;
    } else if (ns_to_s(transfer->silent_ns) > transfer->request->timeout_s) {
        error_set(transfer->err, "timed out, with no answer for %g s", transfer->request->timeout_s);
        transfer->refused = true;
    } else if (transfer->request->keep_waiting && transfer->silent_ns >= NS_PER_S / 2) {
        transfer->refused = !transfer->request->keep_waiting(transfer->request->context, transfer->err);
    }
    return transfer->refused;
}

bool http_is_url(const char *text) {
    return text_after(text, "http://") || text_after(text, "https://");
}

char *http_address(const char *url) {
    CURLU *parsed = curl_url();
    char *host = NULL, *port = NULL;
    bool ok = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK;
    char *address = ok ? xprintf("%s:%s", host, port) : NULL;
    if (address)
        text_lower(address);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return address;
}

bool http_same_origin(const char *a, const char *b) {
    char *first = http_address(a), *second = http_address(b);
    bool same = first && text_equal(first, second) && strncmp(a, b, strlen("https")) == 0;
    free(first);
    free(second);
    return same;
}

/* 0.0.0.0 and [::] count too. Servers print them as their own address, and a connection to either stays on
 * this machine. */
bool http_is_loopback(const char *url) {
    static const char *const NAMES[] = {"localhost", "localhost.", "[::1]", "0.0.0.0", "[::]"};
    char *host = http_address(url);
    if (!host)
        return false;
    *strrchr(host, ':') = '\0';
    bool loopback = text_ends_with(host, ".localhost") ||
                    (text_after(host, "127.") && !host[strspn(host, "0123456789.")]);
    for (size_t i = 0; !loopback && i < COUNT_OF(NAMES); i++)
        loopback = text_equal(host, NAMES[i]);
    free(host);
    return loopback;
}

static void configure_certificates_and_proxy(CURL *curl, const char *url) {
    /* libcurl itself reads none of these variables, but people behind a company proxy rely on them. */
    static const char *const BUNDLES[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
    for (size_t i = 0; i < COUNT_OF(BUNDLES); i++)
        if (text_env(BUNDLES[i]))
            curl_easy_setopt(curl, CURLOPT_CAINFO, text_env(BUNDLES[i]));
    /* The gate removes a proxy variable that has a password from the environment, where libcurl would look
     * for it. So the proxy is looked up here, in libcurl's order. */
    static const char *const FOR_HTTP[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    static const char *const FOR_HTTPS[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", NULL};
    bool is_https = strncasecmp(url, "https:", strlen("https:")) == 0;
    const char *proxy = NULL;
    for (const char *const *name = is_https ? FOR_HTTPS : FOR_HTTP; *name && !proxy; name++)
        proxy = secrets_own_value(*name);
    if (proxy || http_is_loopback(url))
        curl_easy_setopt(curl, CURLOPT_PROXY, http_is_loopback(url) ? "" : proxy);
}

/* A NULL `value` adds nothing. Only its first line is used, so that it cannot add another header. */
static struct curl_slist *add_header(struct curl_slist *headers, const char *prefix, const char *value) {
    if (!value)
        return headers;
    char *line = xprintf("%s%.*s", prefix, (int)strcspn(value, "\r\n"), value);
    headers = curl_slist_append(headers, line);
    free(line);
    return headers;
}

struct curl_slist *http_prepare(CURL *curl, const HttpRequest *request, HttpReply *reply) {
    struct curl_slist *headers = curl_slist_append(NULL, "Accept-Encoding: identity");
    headers = add_header(headers, "Authorization: Bearer ", request->bearer_token);
    headers = add_header(headers, "", request->secret_header);
    headers = add_header(headers, "Accept: ", request->accept);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->json) {
        /* Without the empty Expect, libcurl waits for "100 Continue" before it sends a large body. */
        headers = curl_slist_append(curl_slist_append(headers, "Expect:"), "Content-Type: application/json");
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, request->json);
    }
    char agent[64];
    snprintf(agent, sizeof agent, "tokpace/%s", BUILD_VERSION);
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)request->reconnects);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, (long)request->reconnects);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, MIN(lround(ceil(request->timeout_s)), 30L));
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);
    configure_certificates_and_proxy(curl, request->url);
    return headers;
}

/* Sets `*next_url` if the reply is a redirect. */
static bool send_once(const HttpRequest *request, const char *url, HttpReply *reply, char **next_url,
                      Error *err) {
    if (!http_is_url(url))
        return FAIL(err, "'%.200s' is not an http or https URL", url);
    CURL *curl = curl_easy_init();
    if (!curl)
        return FAIL(err, "cannot set up libcurl");
    Transfer transfer = {request, reply, curl, err, .checked_ns = clock_now_ns()};
    char detail[CURL_ERROR_SIZE] = "", range[48];
    if (request->end_byte)
        snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, request->from_byte, request->end_byte - 1);
    else
        snprintf(range, sizeof range, "%" PRIu64 "-", request->from_byte);
    HttpRequest hop = *request;
    hop.url = url;
    if (!http_same_origin(url, request->url))
        hop.bearer_token = hop.secret_header = NULL;
    buf_clear(&reply->body);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)request->head);
    struct curl_slist *headers = http_prepare(curl, &hop, reply);
    curl_easy_setopt(curl, CURLOPT_RANGE, request->from_byte || request->end_byte ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

    CURLcode code = curl_easy_perform(curl);
    char *location = NULL;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
    *next_url = code == CURLE_OK && !request->stays ? xstrdup(location) : NULL;
    reply->unreachable = code == CURLE_COULDNT_CONNECT;
    if (code != CURLE_OK && !transfer.refused)
        error_set(err, "%s", *detail ? detail : curl_easy_strerror(code));
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return code == CURLE_OK;
}

bool http_send(const HttpRequest *request, HttpReply *reply, Error *err) {
    *reply = (HttpReply){0};
    char *url = xstrdup(request->url);
    bool ok = true;
    for (int hops = 0; ok && url; hops++) {
        char *next_url = NULL;
        ok = hops <= MOST_REDIRECTS ? send_once(request, url, reply, &next_url, err)
                                    : FAIL(err, "more than %d redirects", MOST_REDIRECTS);
        free(url);
        url = next_url;
        if (url && request->head && !http_same_origin(url, request->url))
            break;
    }
    free(url);
    return ok;
}

const char *http_header(const HttpReply *reply, const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < reply->headers.count; i++) {
        const char *line = reply->headers.items[i];
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

void http_reply_release(HttpReply *reply) {
    buf_release(&reply->body);
    strings_release(&reply->headers);
}

void http_add_path(Buf *url, const char *path) {
    for (; *path; path++)
        if (isalnum((unsigned char)*path) || strchr("/-._~", *path))
            buf_putc(url, *path);
        else
            buf_printf(url, "%%%02X", (unsigned char)*path);
}
