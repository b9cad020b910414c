/* Accepts rpc clients, and drops those that stay idle or break the protocol. */
#include "engine/rpc/worker_listener.h"

#include <math.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "engine/rpc/worker.h"

#define MESSAGE_TIMEOUT_S 60.0

static void close_client(int fd, const char *why) {
    Error ignored;
    if (why)
        wire_send_text(&(Wire){.fd = fd}, WIRE_FAILURE, why, &ignored);
    close(fd);
}

/* Serves one client until it disconnects. Returns false if the connection ended in an error. */
static bool serve_client(const RpcHost *host, const RpcWorker *worker, Wire *wire, Error *err) {
    if (!rpc_worker_admit(worker, wire, host->key, err))
        return false;
    wire->timeout_s = MESSAGE_TIMEOUT_S;
    for (double idle_s = 0; !interrupt_pending();) {
        struct pollfd fds[] = {{wire->fd, POLLIN, 0}, {host->listener->fd, POLLIN, 0}};
        int64_t since_ns = clock_now_ns();
        poll(fds, COUNT_OF(fds), 1000);
        /* poll waits at most a second. Any longer time means that this process was stopped, and does not
         * count as idle. */
        idle_s += fmin(ns_to_s(clock_now_ns() - since_ns), 1);
        if (fds[0].revents && socket_is_closed(wire->fd))
            break;
        if (fds[0].revents && !rpc_worker_answer(worker, wire, err))
            return false;
        idle_s = fds[0].revents ? 0 : idle_s;
        if (idle_s >= host->idle_s)
            return FAIL(err, "the client was idle for %g s", host->idle_s);
        int other = fds[1].revents ? listener_accept(host->listener) : -1;
        if (other >= 0)
            close_client(other, "it is busy with another client");
    }
    return true;
}

bool rpc_host_run(const RpcHost *host, Backend *backend, const ModelFile *model, Error *err) {
    RpcWorker worker;
    bool ok = rpc_worker_open(&worker, backend, model, err);
    while (ok && !interrupt_pending()) {
        poll(&(struct pollfd){host->listener->fd, POLLIN, 0}, 1, 1000);
        Wire wire = {.fd = listener_accept(host->listener), .timeout_s = GREETING_TIMEOUT_S};
        if (wire.fd < 0)
            continue;
        Error fault;
        bool orderly = serve_client(host, &worker, &wire, &fault);
        progress_notice(host->progress, "A client left after %zu round trips with %zu bytes%s%s",
                        wire.traffic.round_trips, wire.traffic.bytes, orderly ? "" : ": ",
                        orderly ? "" : fault.message);
        close_client(wire.fd, orderly ? NULL : fault.message);
    }
    rpc_worker_close(&worker);
    return ok;
}
