#include "engine/rpc/host.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/pages.h"
#include "common/base/rng.h"
#include "engine/rpc/wire.h"

#define MESSAGE_PATIENCE_S 60.0

typedef struct {
    const RpcHost *host;
    Backend *backend;
    char *offer;
    WireItem *received;
    BatchItem *items;
    Pages hidden, logits;
} Worker;

static char *write_offer(const Backend *backend, const ModelFile *model) {
    const BackendConfig *config = &backend->config;
    cJSON *offer = cJSON_CreateObject();
    json_add_size(offer, "protocol", RPC_PROTOCOL);
    json_add_text(offer, "model", wire_fingerprint(model).hex);
    json_add_size(offer, "first", config->layers.first);
    json_add_size(offer, "end", config->layers.end);
    json_add_size(offer, "context", config->context);
    json_add_size(offer, "batch", config->batch);
    json_add_size(offer, "slots", config->sequences);
    backend->kind->describe(backend->state, cJSON_AddObjectToObject(offer, "settings"));
    char *text = json_print(offer);
    cJSON_Delete(offer);
    return text;
}

static bool admit(const Worker *worker, Wire *wire, Error *err) {
    char challenge[40], answer[LONGEST_TEXT];
    snprintf(challenge, sizeof challenge, "%016" PRIx64 "%016" PRIx64, rng_entropy(), rng_entropy());
    if (!wire_send_text(wire, WIRE_CHALLENGE, challenge, err) ||
        !wire_expect_text(wire, WIRE_PROOF, answer, err))
        return false;
    Hash proof = {0};
    snprintf(proof.hex, sizeof proof.hex, "%.64s", answer);
    if (worker->host->key && !hash_equal(proof, hash_keyed(worker->host->key, challenge)))
        return FAIL(err, "the key is wrong or missing");
    return wire_send_text(wire, WIRE_OFFER, worker->offer, err);
}

static bool run_batch(const Worker *worker, Wire *wire, Error *err) {
    const BackendConfig *config = &worker->backend->config;
    const ModelShape *shape = worker->backend->shape;
    Batch batch = {worker->items, 1, config->layers, worker->hidden.data, worker->logits.data};
    size_t length = 0, each = sizeof(WireItem) + wire_input(shape, &batch).iov_len;
    if (!wire_expect(wire, WIRE_BATCH, &length, err))
        return false;
    batch.count = length / each;
    if (length % each || batch.count > config->batch)
        return FAIL(err, "%zu bytes are not a batch of up to %zu tokens", length, config->batch);
    struct iovec input = wire_input(shape, &batch);
    if (!wire_read(wire, worker->received, batch.count * sizeof(WireItem), err) ||
        !wire_read(wire, input.iov_base, input.iov_len, err))
        return false;
    for (size_t i = 0; i < batch.count; i++) {
        const WireItem *item = &worker->received[i];
        worker->items[i] = (BatchItem){item->token, item->position, item->sequence, item->wants_logits != 0};
    }
    wire->traffic.round_trips++;
    int64_t began_ns = clock_now_ns();
    if (!backend_forward(worker->backend, &batch, err))
        return false;
    int64_t worked_ns = clock_now_ns() - began_ns;
    return wire_send(wire, WIRE_RESULT, wire_result(shape, &batch),
                     (struct iovec){&worked_ns, sizeof worked_ns}, err);
}

static void part_from(int fd, const char *why) {
    Error ignored;
    if (why)
        wire_send_text(&(Wire){.fd = fd}, WIRE_FAILURE, why, &ignored);
    close(fd);
}

/* False if the client is at fault. */
static bool serve_client(const Worker *worker, Wire *wire, Error *err) {
    const RpcHost *host = worker->host;
    if (!admit(worker, wire, err))
        return false;
    wire->patience_s = MESSAGE_PATIENCE_S;
    for (double idle_s = 0; !interrupt_pending();) {
        struct pollfd fds[] = {{wire->fd, POLLIN, 0}, {host->listener->fd, POLLIN, 0}};
        int64_t since_ns = clock_now_ns();
        poll(fds, COUNT_OF(fds), 1000);
        /* More than that was a freeze. */
        idle_s += fmin(ns_to_s(clock_now_ns() - since_ns), 1);
        if (fds[0].revents && socket_is_closed(wire->fd))
            break;
        if (fds[0].revents && !run_batch(worker, wire, err))
            return false;
        idle_s = fds[0].revents ? 0 : idle_s;
        if (idle_s >= host->idle_s)
            return FAIL(err, "the client was idle for %g s", host->idle_s);
        int other = fds[1].revents ? listener_accept(host->listener) : -1;
        if (other >= 0)
            part_from(other, "it is busy with another client");
    }
    return true;
}

bool rpc_host_run(const RpcHost *host, Backend *backend, const ModelFile *model, Error *err) {
    size_t batch = backend->config.batch;
    Worker worker = {host, backend, write_offer(backend, model), xcalloc(batch, sizeof(WireItem)),
                     .items = xcalloc(batch, sizeof(BatchItem))};
    bool ok = pages_reserve(&worker.hidden, batch * model->shape.width * sizeof(float), "hidden rows", err) &&
              pages_reserve(&worker.logits, batch * model->shape.vocab * sizeof(float), "logits", err);
    while (ok && !interrupt_pending()) {
        poll(&(struct pollfd){host->listener->fd, POLLIN, 0}, 1, 1000);
        Wire wire = {.fd = listener_accept(host->listener), .patience_s = GREETING_PATIENCE_S};
        if (wire.fd < 0)
            continue;
        Error fault;
        bool orderly = serve_client(&worker, &wire, &fault);
        progress_notice(host->progress, "A client left after %zu round trips with %zu bytes%s%s",
                        wire.traffic.round_trips, wire.traffic.bytes, orderly ? "" : ": ",
                        orderly ? "" : fault.message);
        part_from(wire.fd, orderly ? NULL : fault.message);
    }
    pages_release(&worker.hidden);
    pages_release(&worker.logits);
    free(worker.items);
    free(worker.received);
    free(worker.offer);
    return ok;
}
