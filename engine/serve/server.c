/* The server's event loop on libmicrohttpd: connections, streaming and timeouts. */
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
/* libmicrohttpd needs several calls of MHD_run to send a token or accept a client. The limit keeps a flood of
 * requests from starving the model. */
enum { MOST_POLLS = 64 };
/* An iteration of the loop that takes longer may mean that this process was stopped. The excess does not
 * count towards any timeout. */
#define LONGEST_COUNTED_NS (NS_PER_S / 2)

typedef struct ClientConnection ClientConnection;

typedef struct {
    RouteContext service;
    struct MHD_Daemon *daemon;
    ClientConnection *clients;
} HttpServer;

/* One connection, and its current request. The connection is suspended while there is nothing to send. A
 * stream's HTTP status is not sent until its first token, so that a request that never gets a slot can still
 * be refused. */
struct ClientConnection {
    HttpServer *server;
    ClientConnection *next;
    struct MHD_Connection *connection;
    int fd;
    Buf body;
    size_t received;
    RouteResult answer;
    /* The time spent in the current wait: for the client to send its request, for a slot, or for the client
     * to read the reply. libmicrohttpd's own timeout counts only silence, so it would never drop a client
     * that sends very slowly. */
    int64_t waited_ns;
    bool suspended, streaming, disconnected;
};

static void suspend(ClientConnection *client) {
    client->suspended = true;
    MHD_suspend_connection(client->connection);
}

static enum MHD_Result respond(ClientConnection *client, unsigned status, const char *type,
                               struct MHD_Response *response) {
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Cache-Control", "no-cache");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", "1");
    enum MHD_Result queued = MHD_queue_response(client->connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result respond_whole(ClientConnection *client, unsigned status, const Buf *json) {
    return respond(client, status, "application/json",
                   MHD_create_response_from_buffer(json->length, json->data, MHD_RESPMEM_MUST_COPY));
}

static ssize_t read_stream(void *context, uint64_t position, char *bytes, size_t room) {
    (void)position;
    ClientConnection *client = context;
    const ServedRequest *served = client->answer.served;
    Buf *out = served ? &client->answer.served->out : &client->answer.json;
    size_t size = MIN(room, out->length);
    if (client->disconnected)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!size && (!served || served->finished))
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!size)
        suspend(client);
    memcpy(bytes, buf_text(out), size);
    buf_drop(out, size);
    return (ssize_t)size;
}

static enum MHD_Result respond_or_wait(ClientConnection *client) {
    const ServedRequest *served = client->answer.served;
    if (client->disconnected)
        return MHD_NO;
    if (!served)
        return respond_whole(client, client->answer.status, &client->answer.json);
    if (!served->out.length) {
        suspend(client);
        return MHD_YES;
    }
    if (!served->streams)
        return respond_whole(client, MHD_HTTP_OK, &served->out);
    client->streaming = true;
    return respond(
        client, MHD_HTTP_OK, "text/event-stream",
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, client, NULL));
}

static void reset_request(ClientConnection *client) {
    answer_cancel(&client->answer, &client->server->service);
    buf_release(&client->answer.json);
    buf_release(&client->body);
    *client = (ClientConnection){
        .server = client->server, .next = client->next, .connection = client->connection, .fd = client->fd};
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode what) {
    HttpServer *server = context;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        ClientConnection *client = xcalloc(1, sizeof *client);
        *client = (ClientConnection){
            .server = server,
            .next = server->clients,
            .connection = connection,
            .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
        server->clients = client;
        *state = client;
        return;
    }
    for (ClientConnection **link = &server->clients; *link; link = &(*link)->next)
        if (*link == *state) {
            ClientConnection *client = *link;
            *link = client->next;
            reset_request(client);
            free(client);
            return;
        }
}

static const char *header(const ClientConnection *client, const char *name) {
    return MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND, name);
}

static void check_size(ClientConnection *client, size_t size) {
    if (!client->answer.status && size > LARGEST_BODY)
        answer_refuse(&client->answer, MHD_HTTP_CONTENT_TOO_LARGE, "the body is over 4 MiB");
}

/* libmicrohttpd calls this for the headers, for each part of the body, at the end of the body, and each time
 * the connection is resumed. The body of a refused request is read and discarded, because a client that is
 * still sending would miss the answer. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *size,
                                  void **state) {
    (void)version;
    HttpServer *server = context;
    ClientConnection *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    RouteResult *answer = &client->answer;
    if (!*state) {
        *state = client;
        routes_check_headers(&server->service, method, path, header(client, "Authorization"), answer);
        check_size(client, header(client, "Content-Length")
                               ? strtoull(header(client, "Content-Length"), NULL, 10)
                               : 0);
        return answer->status && header(client, "Expect") ? respond_or_wait(client) : MHD_YES;
    }
    if (*size) {
        client->received += *size;
        check_size(client, client->received);
        if (!answer->status)
            buf_add(&client->body, bytes, *size);
        *size = 0;
        return client->received <= LARGEST_DROPPED ? MHD_YES : MHD_NO;
    }
    if (!answer->status && !answer->served && !client->disconnected) {
        routes_answer(&server->service, path, &client->body, answer);
        buf_release(&client->body);
        client->waited_ns = 0;
    }
    return respond_or_wait(client);
}

static void on_end(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why) {
    (void)context, (void)connection, (void)why;
    if (*state)
        reset_request(*state);
}

static void abort_request(ClientConnection *client, unsigned status, const char *message) {
    Buf *json = &client->answer.json;
    if (client->streaming)
        buf_printf(json, "%sdata: ", buf_text(&client->answer.served->out));
    answer_refuse(&client->answer, status, message);
    buf_putc(json, '\n');
    answer_cancel(&client->answer, &client->server->service);
    client->waited_ns = 0;
}

/* Applies timeouts, notices a disconnected client, and resumes the connection if there is something to send.
 * libmicrohttpd does not poll a suspended connection itself. `failure` is the back end's error, or NULL. */
static void update_client(ClientConnection *client, const char *failure) {
    RouteContext *service = &client->server->service;
    const ServedRequest *served = client->answer.served;
    bool scheduled = served && !served->finished;
    if (scheduled && !scheduler_is_waiting(&service->scheduler, served))
        client->waited_ns = 0;
    bool overdue = ns_to_s(client->waited_ns) > service->config->timeout_s;
    client->disconnected |= scheduled && socket_is_closed(client->fd);
    if (client->disconnected)
        answer_cancel(&client->answer, service);
    else if (scheduled && failure)
        abort_request(client, MHD_HTTP_INTERNAL_SERVER_ERROR, failure);
    else if (scheduled && served->generation.failure)
        abort_request(client, MHD_HTTP_BAD_REQUEST, served->generation.failure);
    else if (scheduled && (overdue || service->stopping))
        abort_request(client, MHD_HTTP_SERVICE_UNAVAILABLE, overdue ? "no slot came free in time" : STOPPING);
    else if (overdue)
        shutdown(client->fd, SHUT_RDWR);
    if (client->suspended && (!client->answer.served || client->answer.served->out.length)) {
        client->suspended = false;
        MHD_resume_connection(client->connection);
    }
}

static bool has_network_work(const HttpServer *server) {
    MHD_UNSIGNED_LONG_LONG next_ms = 0;
    if (MHD_get_timeout(server->daemon, &next_ms) == MHD_YES && !next_ms)
        return true;
    const union MHD_DaemonInfo *info = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD);
    return info && poll(&(struct pollfd){info->epoll_fd, POLLIN, 0}, 1, 0) > 0;
}

static void poll_network(HttpServer *server, int wait_ms) {
    MHD_run_wait(server->daemon, wait_ms);
    for (int polls = 1; polls < MOST_POLLS && has_network_work(server); polls++)
        MHD_run(server->daemon);
}

static bool serve(HttpServer *server, Error *err) {
    RouteContext *service = &server->service;
    bool ok = true;
    for (int64_t previous_ns = clock_now_ns(); !service->stopping;) {
        ok = scheduler_step(&service->scheduler, err) || interrupt_pending();
        service->stopping = !ok || interrupt_pending();
        for (ClientConnection *client = server->clients; client; client = client->next)
            update_client(client, ok ? NULL : err->message);
        poll_network(server, 0);
        int64_t now_ns = clock_now_ns();
        for (ClientConnection *client = server->clients; client; client = client->next)
            client->waited_ns += MIN(now_ns - previous_ns, LONGEST_COUNTED_NS);
        previous_ns = now_ns;
        if (!service->scheduler.count && !service->stopping)
            poll_network(server, 500);
    }
    return ok;
}

bool server_run(Engine *engine, const Listener *listener, const ServerConfig *config, Error *err) {
    HttpServer server = {.service.config = config};
    scheduler_init(&server.service.scheduler, engine, config->queue);
    size_t connections = server.service.scheduler.capacity + SPARE_CONNECTIONS;
    host_allow_descriptors(connections);
    /* The daemon closes the descriptor that it is given, so it gets a duplicate. */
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
