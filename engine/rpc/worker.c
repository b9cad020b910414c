/* The rpc worker's handshake, and its answer to each message. */
#include "engine/rpc/worker.h"

#include <inttypes.h>

#include "common/os/clock.h"
#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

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

bool rpc_worker_open(RpcWorker *worker, Backend *backend, const ModelFile *model, Error *err) {
    size_t batch = backend->config.batch;
    *worker = (RpcWorker){backend, write_offer(backend, model), xcalloc(batch, sizeof(WireItem)),
                          .items = xcalloc(batch, sizeof(BatchItem))};
    return page_alloc(&worker->hidden_states, batch * model->shape.d_model * sizeof(float), "hidden states",
                      err) &&
           page_alloc(&worker->logits, batch * model->shape.n_vocab * sizeof(float), "logits", err);
}

bool rpc_worker_admit(const RpcWorker *worker, Wire *wire, const char *key, Error *err) {
    char challenge[40], answer[LONGEST_TEXT];
    snprintf(challenge, sizeof challenge, "%016" PRIx64 "%016" PRIx64, entropy_bits(), entropy_bits());
    if (!wire_send_text(wire, WIRE_CHALLENGE, challenge, err) ||
        !wire_expect_text(wire, WIRE_PROOF, answer, err))
        return false;
    Hash proof = {0};
    snprintf(proof.hex, sizeof proof.hex, "%.64s", answer);
    if (key && !hash_equal(proof, hash_keyed(key, challenge)))
        return FAIL(err, "the key is wrong or missing");
    return wire_send_text(wire, WIRE_OFFER, worker->offer, err);
}

static bool send_result(Wire *wire, struct iovec result, int64_t began_ns, Error *err) {
    int64_t worked_ns = clock_now_ns() - began_ns;
    wire->traffic.round_trips++;
    return wire_send(wire, WIRE_RESULT, result, (struct iovec){&worked_ns, sizeof worked_ns}, err);
}

static bool copy_prefix(const RpcWorker *worker, Wire *wire, size_t length, Error *err) {
    PrefixCopy copy = {0};
    if (length != sizeof copy)
        return FAIL(err, "%zu bytes are not a copy of a prefix", length);
    if (!wire_read(wire, &copy, sizeof copy, err))
        return false;
    int64_t began_ns = clock_now_ns();
    return backend_copy_prefix(worker->backend, copy, err) &&
           send_result(wire, (struct iovec){0}, began_ns, err);
}

static bool run_batch(const RpcWorker *worker, Wire *wire, size_t length, Error *err) {
    const BackendConfig *config = &worker->backend->config;
    const ModelShape *shape = worker->backend->shape;
    Batch batch = {worker->items, 1, config->layers, .hidden_states = worker->hidden_states.data,
                   .logits = worker->logits.data};
    size_t each = sizeof(WireItem) + wire_input(shape, &batch).iov_len;
    batch.count = length / each;
    if (length % each || batch.count > config->batch)
        return FAIL(err, "%zu bytes are not a batch of up to %zu tokens", length, config->batch);
    struct iovec input = wire_input(shape, &batch);
    if (!wire_read(wire, worker->received, batch.count * sizeof(WireItem), err) ||
        !wire_read(wire, input.iov_base, input.iov_len, err))
        return false;
    for (size_t i = 0; i < batch.count; i++) {
        const WireItem *item = &worker->received[i];
        worker->items[i] =
            (BatchItem){item->token, item->position, item->sequence, item->wants != WANTS_NOTHING};
        if (item->wants == WANTS_EMBEDDING)
            batch.embeddings = batch.hidden_states;
    }
    int64_t began_ns = clock_now_ns();
    return backend_forward(worker->backend, &batch, err) &&
           send_result(wire, wire_result(shape, &batch), began_ns, err);
}

bool rpc_worker_answer(const RpcWorker *worker, Wire *wire, Error *err) {
    WireType type = WIRE_BATCH;
    size_t length = 0;
    if (!wire_expect_either(wire, &type, WIRE_COPY, &length, err))
        return false;
    return type == WIRE_COPY ? copy_prefix(worker, wire, length, err) : run_batch(worker, wire, length, err);
}

void rpc_worker_close(RpcWorker *worker) {
    page_free(&worker->hidden_states);
    page_free(&worker->logits);
    free(worker->items);
    free(worker->received);
    free(worker->offer);
}
