/* Downloads one file whose size and hash are known. */
#pragma once

#include "common/net/http.h"
#include "common/os/progress.h"

typedef struct {
    HttpRequest request; /* the URL, the token and the patience */
    const char *path;
    const char *title;
    uint64_t size;
    const char *hash; /* a SHA-256 or a git blob id, in hex */
    const Progress *progress;
} Download;

/* Collects the bytes in PATH.incomplete, going on from whatever an earlier try left there, and renames
 * that once its hash is right. The caller keeps other writers away. */
bool download_file(const Download *download, Error *err);

/* Like http_send, but tries again after 429 or a server's error, waiting as the server asks. */
bool download_send(const HttpRequest *request, HttpReply *reply, const Progress *progress, Error *err);
