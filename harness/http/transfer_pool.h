/* Any number of HTTP transfers at once, on libcurl's multi interface. No call waits. Connections are kept and
 * reused. It must not be moved once open.
 *
 * Poll `poller` until it is readable or it is `wake_ns`, and then call transfer_pool_run. */
#pragma once

#include "common/net/http.h"
#include "common/os/clock.h"

typedef struct {
    Clock *clock;
    CURLM *multi;
    int poller;
    int64_t wake_ns; /* 0 for never */
    int64_t read_ns; /* when the bytes that are being passed on were found */
} TransferPool;

typedef struct Transfer Transfer;

/* `failure` is NULL if a whole reply came, whatever its status. The transfer is freed afterwards. */
typedef void TransferEnd(void *context, const HttpReply *reply, const char *failure);

/* Close `pool` afterwards, even on failure. */
bool transfer_pool_open(TransferPool *pool, Clock *clock, Error *err);
/* The request is sent in the next transfer_pool_run. Its `take` gets the reply's body. Redirects are not
 * followed. */
Transfer *transfer_pool_post(TransferPool *pool, const HttpRequest *request, TransferEnd *end);
void transfer_pool_run(TransferPool *pool);
/* Frees a transfer that has not ended, and closes its connection. Do not call it from that transfer's own
 * callbacks. */
void transfer_cancel(Transfer *transfer);
/* Every transfer must have ended or been cancelled. */
void transfer_pool_close(TransferPool *pool);
