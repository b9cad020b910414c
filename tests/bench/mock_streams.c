/* A mock server that sends token K of a stream FIRST_MS + K x GAP_MS after it has read the request.
 *
 * Usage: mock-streams FIRST_MS GAP_MS. It prints its port. When its input ends, it prints the 99th percentile
 * of how late it sent the tokens, in milliseconds. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/formats/json.h"
#include "common/net/socket.h"
#include "common/os/clock.h"
#include "common/os/poller.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

enum { MOST_FDS = 4096, LATE_STEPS = 10000, LATE_STEP_NS = 10000 };

typedef struct {
    Buf in;
    size_t sent, tokens; /* the stream is open while `sent` is less than `tokens` */
    size_t words;
    int64_t due_ns;
} Client;

static Client clients[MOST_FDS];
static size_t lateness[LATE_STEPS]; /* a histogram, in steps of LATE_STEP_NS */
static size_t all_tokens;
static int64_t first_ns, gap_ns;

static void send_text(int fd, const char *text) {
    send(fd, text, strlen(text), MSG_NOSIGNAL);
}

static void send_token(int fd, int64_t now_ns) {
    Client *client = &clients[fd];
    char body[1000], chunk[1100];
    client->sent++;
    bool last = client->sent == client->tokens;
    int size = snprintf(
        body, sizeof body,
        "data: {\"id\":\"cmpl-0123456789abcdef\",\"object\":\"text_completion\",\"created\":1798172274,"
        "\"model\":\"mock\",\"choices\":[{\"index\":0,\"text\":\" cat\",\"finish_reason\":%s}]}\n\n",
        last ? "\"length\"" : "null");
    if (last)
        size += snprintf(
            body + size, sizeof body - (size_t)size,
            "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":%zu,\"completion_tokens\":%zu}}\n\ndata: "
            "[DONE]\n\n",
            client->words, client->tokens);
    snprintf(chunk, sizeof chunk, "%x\r\n%s\r\n%s", size, body, last ? "0\r\n\r\n" : "");
    send_text(fd, chunk);
    lateness[MIN((now_ns - client->due_ns) / LATE_STEP_NS, LATE_STEPS - 1)]++;
    all_tokens++;
    client->due_ns += gap_ns;
}

static void answer(int fd, const char *text, int64_t now_ns) {
    Client *client = &clients[fd];
    cJSON *request = json_parse(text, strlen(text));
    client->words = 1;
    for (const char *at = json_text(request, "prompt"); at && *at; at++)
        if (*at == ' ')
            client->words++;
    if (json_flag(request, "stream", false)) {
        send_text(fd,
                  "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n");
        client->sent = 0;
        client->tokens = (size_t)json_number(request, "max_tokens", 1);
        client->due_ns = now_ns + first_ns;
    } else {
        char *body = xprintf(
            "{\"data\":[{\"id\":\"mock\"}],\"choices\":[{\"text\":\"a\",\"finish_reason\":\"length\"}],"
            "\"usage\":{\"prompt_tokens\":%zu,\"completion_tokens\":1}}",
            client->words);
        char *reply =
            xprintf("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                    strlen(body), body);
        send_text(fd, reply);
        free(reply);
        free(body);
    }
    cJSON_Delete(request);
}

static void receive(int fd, int64_t now_ns) {
    Client *client = &clients[fd];
    char piece[1 << 16];
    ssize_t size = read(fd, piece, sizeof piece);
    if (size <= 0) {
        close(fd);
        buf_release(&client->in);
        client->sent = client->tokens;
        return;
    }
    buf_add(&client->in, piece, (size_t)size);
    const char *body = strstr(client->in.data, "\r\n\r\n"),
               *length = strcasestr(client->in.data, "Content-Length:");
    if (!body || (length && strlen(body + 4) < strtoul(length + strlen("Content-Length:"), NULL, 10)))
        return;
    answer(fd, body + 4, now_ns);
    buf_clear(&client->in);
}

/* Accepts every waiting connection, and returns the highest descriptor in use. */
static int accept_clients(const Listener *listener, int poller, int highest) {
    for (;;) {
        int fd = listener_accept(listener);
        if (fd < 0 || fd >= MOST_FDS)
            return highest;
        poller_watch(poller, fd, POLLIN);
        highest = MAX(highest, fd);
    }
}

/* The loop never sleeps, since waking up takes longer than the error that is being measured. */
static void serve(const Listener *listener) {
    int poller = poller_open(), highest = 0;
    poller_watch(poller, STDIN_FILENO, POLLIN);
    poller_watch(poller, listener->fd, POLLIN);
    for (;;) {
        struct pollfd ready[POLLER_BATCH];
        for (size_t i = 0, count = poller_ready(poller, ready); i < count; i++) {
            if (ready[i].fd == STDIN_FILENO)
                return;
            if (ready[i].fd == listener->fd)
                highest = accept_clients(listener, poller, highest);
            else
                receive(ready[i].fd, clock_now_ns());
        }
        int64_t now_ns = clock_now_ns();
        for (int fd = 0; fd <= highest; fd++)
            if (clients[fd].sent < clients[fd].tokens && clients[fd].due_ns <= now_ns)
                send_token(fd, clock_now_ns());
    }
}

int main(int argc, char **argv) {
    double first_ms = 0, gap_ms = 0;
    Listener listener;
    Error err;
    if (argc != 3 || !text_to_real(argv[1], &first_ms) || !text_to_real(argv[2], &gap_ms) ||
        !listener_bind(&listener, LOOPBACK, 0, &err) || !listener_begin(&listener, &err))
        return 2;
    first_ns = s_to_ns(first_ms / 1000);
    gap_ns = s_to_ns(gap_ms / 1000);
    printf("%u\n", listener.port);
    fflush(stdout);
    serve(&listener);
    size_t step = 0;
    for (size_t seen = lateness[0]; 100 * seen < 99 * all_tokens;)
        seen += lateness[++step];
    printf("%.2f\n", ns_to_ms((int64_t)(step + 1) * LATE_STEP_NS));
    return 0;
}
