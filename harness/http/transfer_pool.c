#include "harness/http/transfer_pool.h"

#include <unistd.h>

#include "common/os/poller.h"
#include "common/util/alloc.h"

enum { LARGEST_ERROR_BODY = 1 << 16, MOST_KEPT_CONNECTIONS = 16384 };

struct Transfer {
    TransferPool *link;
    CURL *curl;
    struct curl_slist *headers;
    HttpRequest request; /* for its `take` and `context` */
    HttpReply reply;
    TransferEnd *end;
    char *refusal; /* from `take` */
    char detail[CURL_ERROR_SIZE];
};

static int64_t now_ns(const TransferPool *link) {
    return link->clock->now_ns(link->clock);
}

/* For bytes that were not found by polling: a step that sends a request can go on to read its answer. */
static void stamp(TransferPool *link) {
    link->read_ns = link->read_ns ? link->read_ns : now_ns(link);
}

static int on_socket(CURL *curl, curl_socket_t fd, int what, void *context, void *unused) {
    (void)curl, (void)unused;
    const TransferPool *link = context;
    poller_watch(link->poller, fd, (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0));
    return 0;
}

static int on_timer(CURLM *multi, long in_ms, void *context) {
    (void)multi;
    TransferPool *link = context;
    link->wake_ns = in_ms < 0 ? 0 : now_ns(link) + in_ms * NS_PER_MS;
    return 0;
}

bool transfer_pool_open(TransferPool *link, Clock *clock, Error *err) {
    *link = (TransferPool){.clock = clock, .multi = curl_multi_init(), .poller = poller_open()};
    if (!link->multi || link->poller < 0)
        return FAIL_ERRNO(err, "cannot set up libcurl");
    curl_multi_setopt(link->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(link->multi, CURLMOPT_SOCKETDATA, link);
    curl_multi_setopt(link->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(link->multi, CURLMOPT_TIMERDATA, link);
    curl_multi_setopt(link->multi, CURLMOPT_MAXCONNECTS, (long)MOST_KEPT_CONNECTIONS);
    /* Each request stands for a user, and users do not share a connection. */
    curl_multi_setopt(link->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    return true;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    HttpReply *reply = &transfer->reply;
    stamp(transfer->link);
    if (!reply->status)
        curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    Error err;
    if (reply->status / 100 != 2)
        buf_add(&reply->body, bytes, reply->body.length < LARGEST_ERROR_BODY ? size * count : 0);
    else if (!transfer->request.take(transfer->request.context, reply, bytes, size * count, &err))
        transfer->refusal = xstrdup(err.message);
    return transfer->refusal ? 0 : size * count;
}

Transfer *transfer_pool_post(TransferPool *link, const HttpRequest *request, TransferEnd *end) {
    Transfer *transfer = xcalloc(1, sizeof *transfer);
    *transfer = (Transfer){.link = link, .curl = curl_easy_init(), .request = *request, .end = end};
    transfer->headers = http_prepare(transfer->curl, request, &transfer->reply);
    curl_easy_setopt(transfer->curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer->curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(transfer->curl, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(transfer->curl, CURLOPT_PRIVATE, transfer);
    curl_multi_add_handle(link->multi, transfer->curl);
    return transfer;
}

void transfer_cancel(Transfer *transfer) {
    curl_multi_remove_handle(transfer->link->multi, transfer->curl);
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
    stamp(transfer->link);
    transfer->end(transfer->request.context, &transfer->reply, failure);
    free(failure);
    transfer_cancel(transfer);
}

static void act(TransferPool *link, curl_socket_t fd, int events) {
    int running = 0, left = 0;
    curl_multi_socket_action(link->multi, fd, events, &running);
    for (const CURLMsg *message; (message = curl_multi_info_read(link->multi, &left));)
        finish(message->easy_handle, message->data.result);
}

void transfer_pool_run(TransferPool *link) {
    struct pollfd ready[POLLER_BATCH];
    size_t count = poller_ready(link->poller, ready);
    int64_t found_ns = now_ns(link);
    for (size_t i = 0; i < count; i++) {
        /* They had all arrived by then, so the last does not pay for the reading of the others. */
        link->read_ns = ready[i].revents == POLLIN ? found_ns : 0;
        act(link, ready[i].fd,
            (ready[i].revents & POLLIN ? CURL_CSELECT_IN : 0) |
                (ready[i].revents & POLLOUT ? CURL_CSELECT_OUT : 0));
    }
    if (!link->wake_ns || link->wake_ns > now_ns(link))
        return;
    /* libcurl's timer runs once, and it says nothing if it has no other. */
    link->wake_ns = link->read_ns = 0;
    act(link, CURL_SOCKET_TIMEOUT, 0);
}

void transfer_pool_close(TransferPool *link) {
    curl_multi_cleanup(link->multi);
    if (link->clock && link->poller >= 0)
        close(link->poller);
    *link = (TransferPool){0};
}
