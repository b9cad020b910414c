#include "engine/serve/server.h"

#include <math.h>
#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/host.h"
#include "common/base/interrupt.h"
#include "engine/serve/routes.h"

enum { LARGEST_BODY = 4 << 20, SPARE_CONNECTIONS = 256, STREAM_BLOCK = 16384 };
/* Sending a token takes libmicrohttpd a few passes. The limit keeps a flood from starving the model. */
enum { MOST_PASSES = 8 };

typedef struct Visit Visit;

typedef struct {
    Service service;
    struct MHD_Daemon *daemon;
    Visit *visits;
} Server;

/* One request. Its connection is suspended while there is nothing to send. A stream's status is held back
 * until its first token, so that a request that never gets a slot can still be refused. */
struct Visit {
    Server *server;
    Visit *next;
    struct MHD_Connection *connection;
    int fd;
    Buf body;
    Answer answer;
    int64_t queued_ns;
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

static Visit *begin_visit(Server *server, struct MHD_Connection *connection, const char *method,
                          const char *path) {
    Visit *visit = xcalloc(1, sizeof *visit);
    *visit =
        (Visit){.server = server,
                .next = server->visits,
                .connection = connection,
                .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
    routes_screen(&server->service, method, path,
                  MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization"), &visit->answer);
    return server->visits = visit;
}

/* It is called for the headers, for each part of the body, at the end of it, and after each resumption. The
 * body of a refused request is read and dropped, since clients that are still sending miss the answer. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *size,
                                  void **state) {
    (void)version;
    Visit *visit = *state;
    if (!visit) {
        *state = begin_visit(context, connection, method, path);
        return MHD_YES;
    }
    Answer *answer = &visit->answer;
    if (*size) {
        if (!answer->status && visit->body.length + *size > LARGEST_BODY)
            answer_refuse(answer, MHD_HTTP_CONTENT_TOO_LARGE, "the body is over 4 MiB");
        if (!answer->status)
            buf_add(&visit->body, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!answer->status && !answer->completion && !visit->left) {
        routes_answer(&visit->server->service, path, &visit->body, answer);
        buf_release(&visit->body);
    }
    return respond_or_wait(visit);
}

static void on_end(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why) {
    (void)connection, (void)why;
    Server *server = context;
    Visit *visit = *state, **link = &server->visits;
    if (!visit)
        return;
    while (*link != visit)
        link = &(*link)->next;
    *link = visit->next;
    answer_cancel(&visit->answer, &server->service);
    buf_release(&visit->answer.json);
    buf_release(&visit->body);
    free(visit);
}

static void give_up(Visit *visit, unsigned status, const char *message) {
    Buf *json = &visit->answer.json;
    if (visit->streaming)
        buf_printf(json, "%sdata: ", buf_text(&visit->answer.completion->out));
    answer_refuse(&visit->answer, status, message);
    buf_putc(json, '\n');
    answer_cancel(&visit->answer, &visit->server->service);
}

/* libmicrohttpd does not watch a suspended connection. `failure` ends every completion, unless it is NULL. */
static void tend(Visit *visit, int64_t elapsed_ns, const char *failure) {
    Service *service = &visit->server->service;
    const Completion *completion = visit->answer.completion;
    if (completion && !completion->finished) {
        visit->queued_ns += scheduler_is_waiting(&service->scheduler, completion) ? elapsed_ns : 0;
        visit->left = socket_is_closed(visit->fd);
        if (visit->left)
            answer_cancel(&visit->answer, service);
        else if (failure)
            give_up(visit, MHD_HTTP_INTERNAL_SERVER_ERROR, failure);
        else if (ns_to_s(visit->queued_ns) > service->config->timeout_s)
            give_up(visit, MHD_HTTP_SERVICE_UNAVAILABLE, "no slot came free in time");
    }
    if (visit->suspended && (!visit->answer.completion || visit->answer.completion->out.length)) {
        visit->suspended = false;
        MHD_resume_connection(visit->connection);
    }
}

static void use_network(Server *server, int wait_ms) {
    MHD_run_wait(server->daemon, wait_ms);
    MHD_UNSIGNED_LONG_LONG next_ms = 0;
    for (int pass = 1; pass < MOST_PASSES && MHD_get_timeout(server->daemon, &next_ms) == MHD_YES && !next_ms;
         pass++)
        MHD_run(server->daemon);
}

static bool serve(Server *server, Error *err) {
    Scheduler *scheduler = &server->service.scheduler;
    for (;;) {
        int64_t began_ns = clock_now_ns();
        bool ok = scheduler_step(scheduler, err), stops = !ok || interrupt_pending();
        int64_t elapsed_ns = clock_now_ns() - began_ns;
        for (Visit *visit = server->visits; visit; visit = visit->next)
            tend(visit, elapsed_ns, !ok ? err->message : stops ? "the server is stopping" : NULL);
        use_network(server, 0);
        if (stops && !scheduler->count)
            return ok;
        if (!scheduler->count)
            use_network(server, 1000);
    }
}

bool server_run(Engine *engine, const Listener *listener, const ServerConfig *config, Error *err) {
    Server server = {.service.config = config};
    scheduler_init(&server.service.scheduler, engine, config->queue);
    size_t connections = server.service.scheduler.room + SPARE_CONNECTIONS;
    host_allow_descriptors(connections);
    /* The daemon closes the descriptor that it is given. */
    server.daemon =
        MHD_start_daemon(MHD_USE_AUTO | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, &server,
                         MHD_OPTION_LISTEN_SOCKET, dup(listener->fd), MHD_OPTION_NOTIFY_COMPLETED, on_end,
                         &server, MHD_OPTION_CONNECTION_LIMIT, (unsigned)connections,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)ceil(config->timeout_s), MHD_OPTION_END);
    bool ok = server.daemon ? serve(&server, err) : FAIL(err, "cannot start libmicrohttpd");
    if (server.daemon)
        MHD_stop_daemon(server.daemon);
    scheduler_release(&server.service.scheduler);
    return ok;
}
