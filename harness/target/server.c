/* The target kinds for servers. A server either runs at a URL already, or is started, awaited, set up and
 * stopped here. It is ready once it has generated a token, or a vector if that is all it is for. What is
 * learnt about its API is kept between starts. */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/net/socket.h"
#include "common/os/file.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/http/detect.h"
#include "harness/target/server_requests.h"

#define HEALTH_TIMEOUT_S 10.0
/* A server that starts another worker in place of a dead one logs that well within this time. */
#define WORKER_RESTART_S 3.0
#define DEATH_TIMEOUT_NS (NS_PER_S / 5)
#define EXIT_TIMEOUT_NS (10 * NS_PER_S)
/* A loading server is asked again after a fiftieth of the time so far, so its load time is right to 2%. */
enum { ASKS_PER_WAIT = 50 };

typedef struct {
    Endpoint endpoint;
    Streams streams;
    cJSON *description; /* NULL until it has been detected */
    enum { STARTING, LOADING, SERVING } stage;
    bool has_served;
    int64_t began_ns, ask_ns;
    int64_t aside_ns; /* spent on setting up and detecting, which is not loading */
} Server;

static int64_t now_ns(const Target *target) {
    return target->clock->now_ns(target->clock);
}

static bool read_api(const char *name, Endpoint *endpoint, Error *err) {
    endpoint->api_is_given = true;
    endpoint->api = text_same_name(name, "chat") ? API_CHAT : API_COMPLETIONS;
    return text_check_choice("api", name, "chat|completions", err);
}

/* A server may outlive the process that holds its model, and then leave a request waiting for ever. */
static bool check_worker(void *owner, Error *err) {
    const Target *target = owner;
    const Server *server = target->state;
    const Dialect *dialect = server->endpoint.dialect;
    if (!dialect || !dialect->worker_died || log_silent_s(&target->log) <= WORKER_RESTART_S)
        return true;
    Regex died = {.pattern = dialect->worker_died};
    char *line = log_last_line(&target->log);
    bool is_alive = !line || !regex_search(&died, line, NULL);
    regex_release(&died);
    free(line);
    return is_alive || FAIL(err, "the process that holds its model has died");
}

static bool open_server(Target *target, Error *err) {
    const ServerSetup *setup = &target->server;
    Server *server = target->state = xcalloc(1, sizeof *server);
    Endpoint *endpoint = &server->endpoint;
    endpoint->extra = setup->body ? json_parse(setup->body, strlen(setup->body)) : NULL;
    endpoint->keep_waiting = target->command ? check_worker : NULL;
    endpoint->owner = target;
    endpoint->api_is_given = target->kind == &OLLAMA_KIND;
    endpoint->api = endpoint->api_is_given ? API_OLLAMA : API_UNKNOWN;
    if (setup->body && !cJSON_IsObject(endpoint->extra))
        return FAIL(err, "its body is not a JSON object");
    if (setup->api && endpoint->api)
        return FAIL(err, "'api' is for the kind openai");
    if (setup->api && !read_api(setup->api, endpoint, err))
        return false;
    return streams_open(&server->streams, target, endpoint, err);
}

static bool locate(Target *target, Error *err) {
    Server *server = target->state;
    Listener probe;
    if (target->command) {
        if (!listener_bind(&probe, LOOPBACK, 0, err))
            return false;
        close(probe.fd);
        target->port = probe.port;
    }
    char *url = target_with_port(target, target->server.url);
    bool ok = endpoint_locate(&server->endpoint, url, err) &&
              endpoint_find_key(&server->endpoint, target->server.key_env, err);
    free(url);
    return ok;
}

static bool is_listening(const Endpoint *endpoint) {
    char *address = http_address(endpoint->root);
    Error ignored;
    int fd = socket_connect(address, 1, &ignored);
    if (fd >= 0)
        close(fd);
    free(address);
    return fd >= 0;
}

static bool server_start(Target *target, Error *err) {
    if ((!target->state && !open_server(target, err)) || !locate(target, err))
        return false;
    Server *server = target->state;
    /* Another program on that port would be measured in place of the target. */
    if (target->command && is_listening(&server->endpoint))
        return FAIL(err, "the port of %s is in use; stop what listens there, or use {port}",
                    server->endpoint.root);
    if (target->command && !target_start_child(target, &target->child, target->command, false, err))
        return false;
    server->stage = STARTING;
    server->aside_ns = 0;
    target->wake_ns = server->ask_ns = server->began_ns = now_ns(target);
    return true;
}

/* Waits up to `timeout_ns` for the start command to end, and fails if it has. A command that ends with status
 * 0 may have left the server running in the background, which is no failure. */
static bool check_alive(Target *target, int64_t timeout_ns, const char *when, Error *err) {
    Buf how = {0};
    bool alive = !target->command || !child_ended(&target->child, timeout_ns, &how);
    if (!alive && text_ends_with(buf_text(&how), " 0")) {
        child_scan(&target->child);
        alive = target->stop_command || target->detached || target->child.tree.count > 1;
    }
    if (!alive)
        error_set(err, "the server %s %s", buf_text(&how), when);
    buf_release(&how);
    return alive;
}

/* Sets `*up` to whether the server answers its health check. If not, `err` says what is being waited for, and
 * the result is false only if waiting cannot help. Without a `ready` path, any status but 503 counts as up.
 */
static bool ask_health(Target *target, bool *up, Error *err) {
    const Server *server = target->state;
    char *ready = target_with_port(target, target->server.ready);
    const char *path = ready ? ready : "/health";
    HttpReply reply;
    bool came = endpoint_call(&server->endpoint, path, NULL,
                              MIN(HEALTH_TIMEOUT_S, target_start_timeout_s(target)), &reply, err);
    *up = came &&
          (endpoint_check_status(&server->endpoint, path, &reply, err) || (!ready && reply.status != 503));
    bool is_refused = came && (reply.status == 401 || reply.status == 403);
    bool may_still_start = target->command && !interrupt_pending();
    bool ok = *up || (came ? !is_refused : may_still_start);
    if (!ok && reply.unreachable)
        error_set(err,
                  "the connection was refused, or there is no route; check that a server is running there");
    http_reply_release(&reply);
    free(ready);
    return ok;
}

static bool set_up(Target *target, Error *err) {
    Server *server = target->state;
    const ServerSetup *setup = &target->server;
    int64_t since_ns = now_ns(target);
    if (setup->setup && !target_run_command(target, setup->setup, target_start_timeout_s(target), err))
        return FAIL_IN(err, "its setup command failed");
    server->aside_ns += now_ns(target) - since_ns;
    server->stage = LOADING;
    return true;
}

/* A server that refuses to embed may still generate. It is then ready, and its cases will be skipped. */
static bool ask_for_vector(Server *server, double timeout_s, long *status, Error *err) {
    if (endpoint_probe_embedding(&server->endpoint, timeout_s, status, err))
        return true;
    Error ignored;
    return err->kind == ERROR_REFUSED && detect_first_token(&server->endpoint, timeout_s, status, &ignored);
}

/* Sets `*loaded` to whether the server generates a token. The result and `err` are as for ask_health. */
static bool ask_for_token(Target *target, bool *loaded, Error *err) {
    Server *server = target->state;
    const ServerSetup *setup = &target->server;
    if (!server->has_served) {
        int64_t since_ns = now_ns(target);
        cJSON_Delete(server->description);
        server->description =
            detect_server(&server->endpoint, (WantedModel){setup->served_model, setup->model_is_name},
                          target->kind == &SERVER_KIND && !setup->api, err);
        server->aside_ns += now_ns(target) - since_ns;
    }
    long status = 0;
    double timeout_s = target_start_timeout_s(target);
    *loaded = server->description &&
              (setup->only_embeds ? ask_for_vector(server, timeout_s, &status, err)
                                  : detect_first_token(&server->endpoint, timeout_s, &status, err));
    return *loaded || status == 503;
}

static bool names_a_container(const char *command) {
    static const char *const RUNNERS[] = {"docker", "docker-compose", "podman", "podman-compose", "nerdctl"};
    Strings words = {0};
    strings_split(&words, command, " \t;&|(");
    bool named = false;
    for (size_t i = 0; i + 1 < words.count; i++)
        for (size_t j = 0; j < COUNT_OF(RUNNERS); j++)
            named |= text_equal(path_name(words.items[i]), RUNNERS[j]);
    strings_release(&words);
    return named;
}

/* Notes if the server is not among the start command's processes, and so cannot be frozen or watched. */
static void check_attachment(Target *target) {
    const Server *server = target->state;
    char *address = http_address(server->endpoint.root);
    int64_t port = 0;
    text_to_integer(strrchr(address, ':') + 1, &port);
    free(address);
    child_scan(&target->child);
    if (names_a_container(target->command))
        target->detached = "runs in a container";
    else if (!process_tree_listens(&target->child.tree, (unsigned)port))
        target->detached = "is served by a process that its start command does not own";
}

static void become_ready(Target *target) {
    Server *server = target->state;
    int64_t ready_ns = now_ns(target) - server->aside_ns;
    if (!server->has_served) {
        target->kind = server->endpoint.api == API_OLLAMA ? &OLLAMA_KIND : &OPENAI_KIND;
        Endpoint used = server->endpoint;
        if (target->server.only_embeds)
            used.api = endpoint_api_for(&used, &(Request){.embeds = true});
        detect_loaded_settings(&used, server->description);
    } else if (target->command) {
        detect_refresh_settings(&server->endpoint, server->description);
    }
    if (!server->has_served && target->command)
        check_attachment(target);
    server->has_served = true;
    server->stage = SERVING;
    event_queue_add(&server->streams.events,
                    (Event){.kind = EVENT_READY, .at_ns = ready_ns, .details = server->description});
}

/* Takes the server through as many stages of starting as it is ready for. False if it will never be ready. */
static bool advance(Target *target, bool *ready, Error *err) {
    const Server *server = target->state;
    *ready = server->has_served && !target->command;
    if (*ready)
        return true;
    if (!check_alive(target, 0, "before it was ready", err))
        return false;
    if (server->stage != LOADING) {
        bool up = false;
        if (!ask_health(target, &up, err))
            return false;
        if (!up)
            return true;
        if (!set_up(target, err))
            return false;
    }
    return ask_for_token(target, ready, err);
}

static bool await_ready(Target *target, Error *err) {
    Server *server = target->state;
    bool ready = false;
    if (!advance(target, &ready, err)) {
        /* If the server has died, that explains more than the failed call does, and replaces its message. */
        check_alive(target, DEATH_TIMEOUT_NS, "before it was ready", err);
        return false;
    }
    if (ready)
        become_ready(target);
    snprintf(target->holdup, sizeof target->holdup, "%.380s", ready ? "" : err->message);
    int64_t at_ns = now_ns(target), shortest_ns = target->command ? 5 * NS_PER_MS : NS_PER_S / 4;
    server->ask_ns = at_ns + MAX((at_ns - server->began_ns) / ASKS_PER_WAIT, shortest_ns);
    return true;
}

static void set_wake(Target *target) {
    const Server *server = target->state;
    target->wake_ns = server->stage == SERVING ? streams_wake_ns(&server->streams) : server->ask_ns;
}

static bool server_transfer(Target *target, Error *err) {
    Server *server = target->state;
    if (server->stage == SERVING)
        streams_transfer(&server->streams);
    else if (now_ns(target) >= server->ask_ns && !await_ready(target, err))
        return false;
    set_wake(target);
    return true;
}

static bool server_prepare(Target *target, const Request *request, Error *err) {
    Server *server = target->state;
    if (streams_prepare(&server->streams, request, err))
        return true;
    check_alive(target, DEATH_TIMEOUT_NS, "during a request", err);
    return false;
}

static bool server_submit(Target *target, const Request *request, int64_t *sent_ns, Error *err) {
    Server *server = target->state;
    bool ok = streams_submit(&server->streams, request, sent_ns, err);
    set_wake(target);
    return ok;
}

static size_t server_descriptors(const Target *target, struct pollfd fds[TARGET_MOST_FDS]) {
    const Server *server = target->state;
    fds[0] = (struct pollfd){server->streams.pool.poller, POLLIN, 0};
    return server->stage == SERVING;
}

static bool server_next_event(Target *target, Event *event, Error *err) {
    Server *server = target->state;
    *event = event_queue_next(&server->streams.events);
    /* A dying server's connections close just before its exit can be seen. It is worth waiting for that only
     * if no other request would be delayed. */
    const Streams *streams = &server->streams;
    bool last = !streams->flying && !streams->prepared && streams->events.taken == streams->events.count;
    return event->kind != EVENT_FAILED ||
           check_alive(target, last ? DEATH_TIMEOUT_NS : 0, "during a request", err);
}

static void server_cancel(Target *target) {
    Server *server = target->state;
    streams_cancel(&server->streams);
}

/* A fixed port must be free again before the next start. */
static void server_stop(Target *target, bool cancel) {
    Server *server = target->state;
    streams_clear(&server->streams);
    if (!target->command)
        return;
    child_ask_to_end(&target->child);
    child_stop(&target->child, cancel ? 0 : EXIT_TIMEOUT_NS);
    for (int64_t since_ns = now_ns(target); !interrupt_pending() &&
                                            now_ns(target) - since_ns < EXIT_TIMEOUT_NS &&
                                            is_listening(&server->endpoint);)
        nanosleep(&(struct timespec){.tv_nsec = 20 * NS_PER_MS}, NULL);
}

static void server_release(Target *target) {
    Server *server = target->state;
    streams_release(&server->streams);
    endpoint_release(&server->endpoint);
    cJSON_Delete(server->description);
    free(server);
}

static const Concurrency CONCURRENCY = {server_prepare, server_cancel};

#define SERVER_NAMED(kind_name)                                                                              \
    {                                                                                                        \
        .name = (kind_name), .freezer = &CHILD_FREEZER, .concurrency = &CONCURRENCY, .start = server_start,  \
        .submit = server_submit, .descriptors = server_descriptors, .transfer = server_transfer,             \
        .next_event = server_next_event, .stop = server_stop, .release = server_release                      \
    }

const TargetKind OPENAI_KIND = SERVER_NAMED("openai"), OLLAMA_KIND = SERVER_NAMED("ollama"),
                 SERVER_KIND = SERVER_NAMED("server");
