#include "engine/serve/server.h"

#include <microhttpd.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/host.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "engine/serve/routes.h"

enum { LARGEST_BODY = 4 << 20, LARGEST_DROPPED = 64 << 20, SPARE_CONNECTIONS = 256, STREAM_BLOCK = 16384 };
/* Sending a token or accepting a client takes libmicrohttpd a few passes. The limit keeps a flood from
 * starving the model. */
enum { MOST_PASSES = 64 };
/* A longer turn of the loop may have been a freeze, which is nobody's wait. */
#define LONGEST_COUNTED_NS (NS_PER_S / 2)

typedef struct Visit Visit;

typedef struct {
    Service service;
    struct MHD_Daemon *daemon;
    Visit *visits;
} Server;

/* One connection, and its current request. It is suspended while there is nothing to send. A stream's status
 * is held back until its first token, so that a request that never gets a slot can still be refused. */
struct Visit {
    Server *server;
    Visit *next;
    struct MHD_Connection *connection;
    int fd;
    Buf body;
    size_t received;
    Answer answer;
    /* For the client to send a whole request, then for a slot, then for the client to read the rest.
     * libmicrohttpd's own limit is on silence, which a client that trickles never reaches. */
    int64_t waited_ns;
    bool suspended, streaming, left;
};

static void suspend(Visit *visit) {
    visit->suspended = true;
    MHD_suspend_connection(visit->connection);
}

static enum MHD_Result respond(Visit *visit, unsigned status, const char *type,
                               struct MHD_Response *response) {
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Cache-Control", "no-cache");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", "1");
    enum MHD_Result queued = MHD_queue_response(visit->connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result respond_whole(Visit *visit, unsigned status, const Buf *json) {
    return respond(visit, status, "application/json",
                   MHD_create_response_from_buffer(json->length, json->data, MHD_RESPMEM_MUST_COPY));
}

static ssize_t read_stream(void *context, uint64_t position, char *bytes, size_t room) {
    (void)position;
    Visit *visit = context;
    const Completion *completion = visit->answer.completion;
    Buf *out = completion ? &visit->answer.completion->out : &visit->answer.json;
    size_t size = MIN(room, out->length);
    if (visit->left)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!size && (!completion || completion->finished))
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!size)
        suspend(visit);
    memcpy(bytes, buf_text(out), size);
    buf_drop(out, size);
    return (ssize_t)size;
}

static enum MHD_Result respond_or_wait(Visit *visit) {
    const Completion *completion = visit->answer.completion;
    if (visit->left)
        return MHD_NO;
    if (!completion)
        return respond_whole(visit, visit->answer.status, &visit->answer.json);
    if (!completion->out.length) {
        suspend(visit);
        return MHD_YES;
    }
    if (!completion->streams)
        return respond_whole(visit, MHD_HTTP_OK, &completion->out);
    visit->streaming = true;
    return respond(
        visit, MHD_HTTP_OK, "text/event-stream",
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, visit, NULL));
}

static void forget_request(Visit *visit) {
    answer_cancel(&visit->answer, &visit->server->service);
    buf_release(&visit->answer.json);
    buf_release(&visit->body);
    *visit = (Visit){
        .server = visit->server, .next = visit->next, .connection = visit->connection, .fd = visit->fd};
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode what) {
    Server *server = context;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        Visit *visit = xcalloc(1, sizeof *visit);
        *visit =
            (Visit){.server = server,
                    .next = server->visits,
                    .connection = connection,
                    .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
        *state = server->visits = visit;
        return;
    }
    for (Visit **link = &server->visits, *visit; (visit = *link); link = &visit->next)
        if (visit == *state) {
            *link = visit->next;
            forget_request(visit);
            free(visit);
            return;
        }
}

static const char *header(const Visit *visit, const char *name) {
    return MHD_lookup_connection_value(visit->connection, MHD_HEADER_KIND, name);
}

static void check_size(Visit *visit, size_t size) {
    if (!visit->answer.status && size > LARGEST_BODY)
        answer_refuse(&visit->answer, MHD_HTTP_CONTENT_TOO_LARGE, "the body is over 4 MiB");
}

/* It is called for the headers, for each part of the body, at the end of it, and after each resumption. The
 * body of a refused request is read and dropped, since clients that are still sending miss the answer. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *size,
                                  void **state) {
    (void)version;
    Server *server = context;
    Visit *visit = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    Answer *answer = &visit->answer;
    if (!*state) {
        *state = visit;
        routes_screen(&server->service, method, path, header(visit, "Authorization"), answer);
        check_size(visit,
                   header(visit, "Content-Length") ? strtoull(header(visit, "Content-Length"), NULL, 10) : 0);
        return answer->status && header(visit, "Expect") ? respond_or_wait(visit) : MHD_YES;
    }
    if (*size) {
        check_size(visit, visit->received += *size);
        if (!answer->status)
            buf_add(&visit->body, bytes, *size);
        *size = 0;
        return visit->received <= LARGEST_DROPPED ? MHD_YES : MHD_NO;
    }
    if (!answer->status && !answer->completion && !visit->left) {
        routes_answer(&server->service, path, &visit->body, answer);
        buf_release(&visit->body);
        visit->waited_ns = 0;
    }
    return respond_or_wait(visit);
}

static void on_end(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why) {
    (void)context, (void)connection, (void)why;
    if (*state)
        forget_request(*state);
}

static void give_up(Visit *visit, unsigned status, const char *message) {
    Buf *json = &visit->answer.json;
    if (visit->streaming)
        buf_printf(json, "%sdata: ", buf_text(&visit->answer.completion->out));
    answer_refuse(&visit->answer, status, message);
    buf_putc(json, '\n');
    answer_cancel(&visit->answer, &visit->server->service);
    visit->waited_ns = 0;
}

/* libmicrohttpd does not watch a suspended connection. `failure` is the back end's, or NULL. */
static void tend(Visit *visit, const char *failure) {
    Service *service = &visit->server->service;
    const Completion *completion = visit->answer.completion;
    bool scheduled = completion && !completion->finished;
    if (scheduled && !scheduler_is_waiting(&service->scheduler, completion))
        visit->waited_ns = 0;
    bool overdue = ns_to_s(visit->waited_ns) > service->config->timeout_s;
    visit->left |= scheduled && socket_is_closed(visit->fd);
    if (visit->left)
        answer_cancel(&visit->answer, service);
    else if (scheduled && failure)
        give_up(visit, MHD_HTTP_INTERNAL_SERVER_ERROR, failure);
    else if (scheduled && (overdue || service->stopping))
        give_up(visit, MHD_HTTP_SERVICE_UNAVAILABLE, overdue ? "no slot came free in time" : STOPPING);
    else if (overdue)
        shutdown(visit->fd, SHUT_RDWR);
    if (visit->suspended && (!visit->answer.completion || visit->answer.completion->out.length)) {
        visit->suspended = false;
        MHD_resume_connection(visit->connection);
    }
}

static bool has_network_work(const Server *server) {
    MHD_UNSIGNED_LONG_LONG next_ms = 0;
    if (MHD_get_timeout(server->daemon, &next_ms) == MHD_YES && !next_ms)
        return true;
    const union MHD_DaemonInfo *info = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD);
    return info && poll(&(struct pollfd){info->epoll_fd, POLLIN, 0}, 1, 0) > 0;
}

static void use_network(Server *server, int wait_ms) {
    MHD_run_wait(server->daemon, wait_ms);
    for (int pass = 1; pass < MOST_PASSES && has_network_work(server); pass++)
        MHD_run(server->daemon);
}

static bool serve(Server *server, Error *err) {
    Service *service = &server->service;
    bool ok = true;
    for (int64_t turn_ns = clock_now_ns(); !service->stopping;) {
        ok = scheduler_step(&service->scheduler, err) || interrupt_pending();
        service->stopping = !ok || interrupt_pending();
        for (Visit *visit = server->visits; visit; visit = visit->next)
            tend(visit, ok ? NULL : err->message);
        use_network(server, 0);
        int64_t now_ns = clock_now_ns();
        for (Visit *visit = server->visits; visit; visit = visit->next)
            visit->waited_ns += MIN(now_ns - turn_ns, LONGEST_COUNTED_NS);
        turn_ns = now_ns;
        if (!service->scheduler.count && !service->stopping)
            use_network(server, 500);
    }
    return ok;
}

bool server_run(Engine *engine, const Listener *listener, const ServerConfig *config, Error *err) {
    Server server = {.service.config = config};
    scheduler_init(&server.service.scheduler, engine, config->queue);
    size_t connections = server.service.scheduler.room + SPARE_CONNECTIONS;
    host_allow_descriptors(connections);
    /* The daemon closes the descriptor that it is given. */
    server.daemon = MHD_start_daemon(
        MHD_USE_AUTO | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, &server, MHD_OPTION_LISTEN_SOCKET,
        dup(listener->fd), MHD_OPTION_NOTIFY_COMPLETED, on_end, &server, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)connections, MHD_OPTION_NOTIFY_CONNECTION, on_connection, &server, MHD_OPTION_END);
    bool ok = server.daemon ? serve(&server, err) : FAIL(err, "cannot start libmicrohttpd");
    if (server.daemon)
        MHD_stop_daemon(server.daemon);
    scheduler_release(&server.service.scheduler);
    return ok;
}
