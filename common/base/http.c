#include "common/base/http.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/base/version.h"

enum { MOST_REDIRECTS = 10 };

typedef struct {
    const HttpRequest *request;
    HttpReply *reply;
    CURL *curl;
    Error *err;
    bool refused; /* by the request's `take` */
} Transfer;

static size_t on_header(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    char *line = xstrndup(bytes, size * count);
    if (text_after(line, "HTTP/"))
        strings_release(&transfer->reply->headers);
    else
        strings_add(&transfer->reply->headers, text_trim(line));
    free(line);
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    const HttpRequest *request = transfer->request;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->reply->status);
    if (transfer->reply->status / 100 == 2 && request->take)
        transfer->refused =
            !request->take(request->context, transfer->reply, bytes, size * count, transfer->err);
    return transfer->refused ? 0 : size * count;
}

/* "scheme://host:port", or "" for a URL that cannot be parsed. */
static char *origin_of(const char *url) {
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL;
    bool ok = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
              curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK;
    char *origin = ok ? xprintf("%s://%s:%s", scheme, host, port) : xstrdup("");
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return origin;
}

static bool same_origin(const char *a, const char *b) {
    char *first = origin_of(a), *second = origin_of(b);
    bool same = *first && text_equal(first, second);
    free(first);
    free(second);
    return same;
}

static void configure_trust(CURL *curl, const char *url) {
    /* libcurl itself reads none of these, but people behind a company proxy rely on them. */
    static const char *const BUNDLES[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
    for (size_t i = 0; i < COUNT_OF(BUNDLES); i++)
        if (text_env(BUNDLES[i]))
            curl_easy_setopt(curl, CURLOPT_CAINFO, text_env(BUNDLES[i]));
    char *origin = origin_of(url);
    if (strstr(origin, "://127.0.0.1:") || strstr(origin, "://localhost:") || strstr(origin, "://[::1]:"))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    free(origin);
}

/* Sets `*next_url` if the reply is a redirect. */
static bool exchange(const HttpRequest *request, const char *url, HttpReply *reply, char **next_url,
                     Error *err) {
    if (!text_after(url, "http://") && !text_after(url, "https://"))
        return FAIL(err, "'%.200s' is not an http or https URL", url);
    CURL *curl = curl_easy_init();
    if (!curl)
        return FAIL(err, "cannot set up libcurl");
    Transfer transfer = {request, reply, curl, err, false};
    char detail[CURL_ERROR_SIZE] = "", range[32], agent[64];
    snprintf(range, sizeof range, "%" PRIu64 "-", request->from_byte);
    snprintf(agent, sizeof agent, "tokpace/%s", BUILD_VERSION);
    struct curl_slist *headers = curl_slist_append(NULL, "Accept-Encoding: identity");
    if (request->bearer_token && same_origin(url, request->url)) {
        char *line = xprintf("Authorization: Bearer %s", request->bearer_token);
        headers = curl_slist_append(headers, line);
        free(line);
    }
    long patience_s = lround(ceil(request->patience_s));
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)request->head);
    curl_easy_setopt(curl, CURLOPT_RANGE, request->from_byte ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, MIN(patience_s, 30L));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience_s);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    configure_trust(curl, url);

    CURLcode code = curl_easy_perform(curl);
    char *location = NULL;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
    *next_url = code == CURLE_OK ? xstrdup(location) : NULL;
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
        ok = hops <= MOST_REDIRECTS ? exchange(request, url, reply, &next_url, err)
                                    : FAIL(err, "more than %d redirects", MOST_REDIRECTS);
        free(url);
        url = next_url;
        if (url && request->head && !same_origin(url, request->url))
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
    strings_release(&reply->headers);
}

void http_add_path(Buf *url, const char *path) {
    for (; *path; path++)
        if (isalnum((unsigned char)*path) || strchr("/-._~", *path))
            buf_putc(url, *path);
        else
            buf_printf(url, "%%%02X", (unsigned char)*path);
}
