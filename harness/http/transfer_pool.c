#include "harness/http/transfer_pool.h"

#include <unistd.h>

#include "common/os/poller.h"
#include "common/util/alloc.h"

enum { LARGEST_ERROR_BODY = 1 << 16, MOST_KEPT_CONNECTIONS = 16384 };

struct Transfer {
    TransferPool *pool;
    CURL *curl;
    struct curl_slist *headers;
    HttpRequest request; /* for its `take` and `context` */
    HttpReply reply;
    TransferEnd *end;
    char *refusal; /* from `take` */
    char detail[CURL_ERROR_SIZE];
};

static int64_t now_ns(const TransferPool *pool) {
    return pool->clock->now_ns(pool->clock);
}

/* Sets the time of bytes that polling did not find. That happens when libcurl sends a request and reads its
 * answer in the same step. */
static void stamp(TransferPool *pool) {
    pool->read_ns = pool->read_ns ? pool->read_ns : now_ns(pool);
}

static int on_socket(CURL *curl, curl_socket_t fd, int what, void *context, void *unused) {
    (void)curl, (void)unused;
    const TransferPool *pool = context;
    poller_watch(pool->poller, fd, (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0));
    return 0;
}

static int on_timer(CURLM *multi, long in_ms, void *context) {
    (void)multi;
    TransferPool *pool = context;
    pool->wake_ns = in_ms < 0 ? 0 : now_ns(pool) + in_ms * NS_PER_MS;
    return 0;
}

bool transfer_pool_open(TransferPool *pool, Clock *clock, Error *err) {
    *pool = (TransferPool){.clock = clock, .multi = curl_multi_init(), .poller = poller_open()};
    if (!pool->multi || pool->poller < 0)
        return FAIL_ERRNO(err, "cannot set up libcurl");
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long)MOST_KEPT_CONNECTIONS);
    /* Each request stands for a user, and users do not share a connection. */
    curl_multi_setopt(pool->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    return true;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    HttpReply *reply = &transfer->reply;
    stamp(transfer->pool);
    if (!reply->status)
        curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    Error err;
    if (reply->status / 100 != 2)
        buf_add(&reply->body, bytes, reply->body.length < LARGEST_ERROR_BODY ? size * count : 0);
    else if (!transfer->request.take(transfer->request.context, reply, bytes, size * count, &err))
        transfer->refusal = xstrdup(err.message);
    return transfer->refusal ? 0 : size * count;
}

Transfer *transfer_pool_post(TransferPool *pool, const HttpRequest *request, TransferEnd *end) {
    Transfer *transfer = xcalloc(1, sizeof *transfer);
    *transfer = (Transfer){.pool = pool, .curl = curl_easy_init(), .request = *request, .end = end};
    transfer->headers = http_prepare(transfer->curl, request, &transfer->reply);
    curl_easy_setopt(transfer->curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer->curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(transfer->curl, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(transfer->curl, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(pool->multi, transfer->curl);
    return transfer;
}

void transfer_cancel(Transfer *transfer) {
    curl_multi_remove_handle(transfer->pool->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    http_reply_release(&transfer->reply);
    free(transfer->refusal);
    free(transfer);
}

static void finish(CURL *curl, CURLcode code) {
    char *address = NULL;
    curl_easy_getinfo(curl, CURLINFO_PRIVATE, &address);
    Transfer *transfer = (void *)address;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer->reply.status);
    char *failure = code == CURLE_OK || transfer->refusal
                        ? xstrdup(transfer->refusal)
                        : xprintf("%s: %s", transfer->reply.status ? "the stream was cut" : "no reply came",
                                  *transfer->detail ? transfer->detail : curl_easy_strerror(code));
    stamp(transfer->pool);
    transfer->end(transfer->request.context, &transfer->reply, failure);
    free(failure);
    transfer_cancel(transfer);
}

static void act(TransferPool *pool, curl_socket_t fd, int events) {
    int running = 0, left = 0;
    curl_multi_socket_action(pool->multi, fd, events, &running);
    for (const CURLMsg *message; (message = curl_multi_info_read(pool->multi, &left));)
        finish(message->easy_handle, message->data.result);
}

void transfer_pool_run(TransferPool *pool) {
    struct pollfd ready[POLLER_BATCH];
    size_t count = poller_ready(pool->poller, ready);
    int64_t found_ns = now_ns(pool);
    for (size_t i = 0; i < count; i++) {
        /* All of these bytes had arrived by then, so one reply's time does not include reading the others. */
        pool->read_ns = ready[i].revents == POLLIN ? found_ns : 0;
        act(pool, ready[i].fd,
            (ready[i].revents & POLLIN ? CURL_CSELECT_IN : 0) |
                (ready[i].revents & POLLOUT ? CURL_CSELECT_OUT : 0));
    }
    if (!pool->wake_ns || pool->wake_ns > now_ns(pool))
        return;
    /* libcurl's timer fires once, and libcurl does not call on_timer again unless it needs another. */
    pool->wake_ns = pool->read_ns = 0;
    act(pool, CURL_SOCKET_TIMEOUT, 0);
}

void transfer_pool_close(TransferPool *pool) {
    curl_multi_cleanup(pool->multi);
    if (pool->clock && pool->poller >= 0)
        close(pool->poller);
    *pool = (TransferPool){0};
}
