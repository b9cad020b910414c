/* Sends one blocking HTTP request, for downloads and APIs. TLS is verified, a proxy is never used for
 * loopback, and credentials go only to the origin of the first URL. An interrupt ends the request. */
#pragma once

#include <curl/curl.h>
#include <stdint.h>

#include "common/util/buf.h"

typedef struct {
    long status;
    Strings headers;  /* of the last response, as "name: value" */
    Buf body;         /* the body, if `take` did not get it; up to 32 MiB */
    bool unreachable; /* no connection could be made */
} HttpReply;

typedef struct {
    const char *url;
    const char *bearer_token;
    const char *secret_header; /* a whole header line, which is kept from other origins as the token is */
    const char *accept;
    const char *json;   /* a body, which makes the request a POST */
    const char *method; /* replaces GET or POST */
    bool head;          /* sends HEAD, and returns a redirect to another origin without following it */
    bool reconnects;    /* uses a new connection, and closes it afterwards */
    bool stays;         /* returns every redirect without following it */
    uint64_t from_byte; /* asks for a range if not 0 */
    uint64_t end_byte;  /* the byte after that range's last, or 0 for the end of the file */
    double timeout_s;   /* for connecting, and for silence afterwards */
    /* Receives the body of a 2xx reply, piece by piece. If it fails, the transfer stops. */
    bool (*take)(void *context, const HttpReply *reply, const void *bytes, size_t size, Error *err);
    /* Is asked about once a second while the reply is awaited. If it fails, the transfer stops. */
    bool (*keep_waiting)(void *context, Error *err);
    void *context;
} HttpRequest;

/* True if a whole reply came, whatever its status. Release `reply` either way. */
bool http_send(const HttpRequest *request, HttpReply *reply, Error *err);
/* NULL if the reply has no such header. */
const char *http_header(const HttpReply *reply, const char *name);
void http_reply_release(HttpReply *reply);

/* For callers that run a transfer themselves. It sets the URL, the headers, the body, the certificates and
 * the proxy, and makes libcurl collect the reply's headers in `reply`. Free the returned list after the
 * transfer. */
struct curl_slist *http_prepare(CURL *curl, const HttpRequest *request, HttpReply *reply);

bool http_is_url(const char *text);
/* "host:port" for the caller to free, or NULL if the URL cannot be parsed. */
char *http_address(const char *url);
bool http_same_origin(const char *a, const char *b);
bool http_is_loopback(const char *url);
/* Appends `path` with everything but '/' and unreserved characters percent-encoded. */
void http_add_path(Buf *url, const char *path);
