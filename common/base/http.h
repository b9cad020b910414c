/* One blocking HTTP exchange, for downloads and APIs. TLS is verified; a proxy is never used for
 * loopback; and the bearer token goes only to the origin of the first URL. */
#pragma once

#include <stdint.h>

#include "common/base/buf.h"

typedef struct {
    long status;
    Strings headers; /* of the last response, as "name: value" */
} HttpReply;

typedef struct {
    const char *url;
    const char *bearer_token;
    bool head;          /* follows redirects only within the origin, and returns any other */
    uint64_t from_byte; /* asks for a range if not 0 */
    double patience_s;  /* for connecting, and for silence afterwards */
    /* Receives the body of a 2xx reply. Failing stops the transfer. */
    bool (*take)(void *context, const HttpReply *reply, const void *bytes, size_t size, Error *err);
    void *context;
} HttpRequest;

/* True if a whole reply came, whatever its status. Release `reply` either way. */
bool http_send(const HttpRequest *request, HttpReply *reply, Error *err);
/* NULL if the reply has no such header. */
const char *http_header(const HttpReply *reply, const char *name);
void http_reply_release(HttpReply *reply);
/* Appends `path` with everything but '/' and unreserved characters percent-encoded. */
void http_add_path(Buf *url, const char *path);
