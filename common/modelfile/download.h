/* Downloads one file whose size and hash are known. */
#pragma once

#include "common/net/http.h"
#include "common/util/progress.h"

typedef struct {
    HttpRequest request; /* gives the URL, the access token and the timeout */
    const char *path;
    const char *title;
    uint64_t size;
    const char *hash; /* a SHA-256 or a git blob id, in hex; NULL if none is published */
    const Progress *progress;
} Download;

/* Writes to PATH.incomplete, resuming after whatever an earlier attempt left there, and renames that file to
 * PATH once its hash is right. The caller must hold a lock against other writers. */
bool download_file(const Download *download, Error *err);

/* Like http_send, but retries after status 429 or 5xx, and waits as Retry-After or RateLimit asks. */
bool download_send(const HttpRequest *request, HttpReply *reply, const Progress *progress, Error *err);
/* If the reply is a rate limit, adds to the message when to try again, and makes its kind ERROR_RATE_LIMITED.
 */
void download_note_rate_limit(const HttpReply *reply, Error *err);
