/* One blocking HTTP exchange, for downloads and APIs. TLS is verified; a proxy is never used for
 * loopback; and the bearer token goes only to the origin of the first URL. An interrupt ends it. */
#pragma once

#include <curl/curl.h>
#include <stdint.h>

#include "common/util/buf.h"

typedef struct {
    long status;
    Strings headers;  /* of the last response, as "name: value" */
    Buf body;         /* what `take` did not get, up to a few MiB */
    bool unreachable; /* no connection could be made */
} HttpReply;

typedef struct {
    const char *url;
    const char *bearer_token;
    const char *secret_header; /* a whole line, sent where the token would be */
    const char *accept;
    const char *json;   /* makes it a POST */
    const char *method; /* in place of that */
    bool head;          /* follows redirects only within the origin, and returns any other */
    bool reconnects;    /* takes a new connection, and does not keep it */
    bool stays;         /* returns every redirect */
    uint64_t from_byte; /* asks for a range if not 0 */
    double timeout_s;   /* for connecting, and for silence afterwards */
    /* Receives the body of a 2xx reply. Failing stops the transfer. */
    bool (*take)(void *context, const HttpReply *reply, const void *bytes, size_t size, Error *err);
    void *context;
} HttpRequest;

/* True if a whole reply came, whatever its status. Release `reply` either way. */
bool http_send(const HttpRequest *request, HttpReply *reply, Error *err);
/* NULL if the reply has no such header. */
const char *http_header(const HttpReply *reply, const char *name);
void http_reply_release(HttpReply *reply);

/* For callers that run a transfer themselves: sets the URL, the headers, the body and whom to trust, and
 * has the reply's headers collected. Free the returned list after the transfer. */
struct curl_slist *http_prepare(CURL *curl, const HttpRequest *request, HttpReply *reply);

bool http_is_url(const char *text);
/* "host:port" for the caller to free, or NULL if the URL cannot be parsed. */
char *http_address(const char *url);
bool http_same_origin(const char *a, const char *b);
bool http_is_loopback(const char *url);
/* Appends `path` with everything but '/' and unreserved characters percent-encoded. */
void http_add_path(Buf *url, const char *path);
