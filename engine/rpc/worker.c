/* The rpc worker's handshake, and its handling of one batch. */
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

bool rpc_worker_run_batch(const RpcWorker *worker, Wire *wire, Error *err) {
    const BackendConfig *config = &worker->backend->config;
    const ModelShape *shape = worker->backend->shape;
    Batch batch = {worker->items, 1, config->layers, worker->hidden_states.data, worker->logits.data};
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

void rpc_worker_close(RpcWorker *worker) {
    page_free(&worker->hidden_states);
    page_free(&worker->logits);
    free(worker->items);
    free(worker->received);
    free(worker->offer);
}
