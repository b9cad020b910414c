/* The checks that all back ends share, made before each call is passed on to the BackendKind. */
#include "engine/backend/backend.h"

static bool range_within(LayerRange inner, LayerRange outer) {
    return inner.first >= outer.first && inner.first < inner.end && inner.end <= outer.end;
}

bool backend_kv_type(const BackendConfig *config, WeightType *type, Error *err) {
    bool parsed = weight_type_parse(config->kv_type ? config->kv_type : "f16", type, err);
    if (!parsed || *type == WEIGHT_BF16 || *type == WEIGHT_Q4_0)
        return FAIL(err, "--kv-type: expected f16, q8_0 or f32, not '%.40s'", config->kv_type);
    return true;
}

bool backend_open(Backend *backend, const BackendKind *kind, const ModelFile *model,
                  const BackendConfig *config, Error *err) {
    *backend = (Backend){kind, NULL, &model->shape, *config};
    if (!range_within(config->layers, (LayerRange){0, model->shape.n_layers}))
        return FAIL(err, "layers %zu to %zu are not among the model's %zu", config->layers.first,
                    config->layers.end, model->shape.n_layers);
    backend->state = kind->open(model, config, err);
    return backend->state != NULL;
}

bool backend_forward(Backend *backend, const Batch *batch, Error *err) {
    const BackendConfig *config = &backend->config;
    if (!batch->count || batch->count > config->batch)
        return FAIL(err, "a batch of %zu tokens is outside the limit of %zu", batch->count, config->batch);
    if (!range_within(batch->layers, config->layers))
        return FAIL(err, "this back end does not hold layers %zu to %zu", batch->layers.first,
                    batch->layers.end);
    for (const BatchItem *item = batch->items; item < batch->items + batch->count; item++) {
        if (item->token < 0 || (size_t)item->token >= backend->shape->n_vocab)
            return FAIL(err, "token %d is not in the vocabulary", item->token);
        if (item->position >= config->context || item->sequence >= config->sequences)
            return FAIL(err, "position %u of sequence %u is past the context of %zu tokens in %zu sequences",
                        item->position, item->sequence, config->context, config->sequences);
    }
    Batch passed = *batch;
    if (!backend->kind->resumable_prefix)
        passed.checkpoints = NULL;
    return backend->kind->forward(backend->state, &passed, err);
}

bool backend_copy_prefix(Backend *backend, PrefixCopy copy, Error *err) {
    const BackendConfig *config = &backend->config;
    if (copy.from == copy.to || copy.from >= config->sequences || copy.to >= config->sequences ||
        copy.count > config->context)
        return FAIL(err, "cannot copy %u positions from sequence %u to %u, with %zu sequences of %zu",
                    copy.count, copy.from, copy.to, config->sequences, config->context);
    return backend->kind->copy_prefix(backend->state, copy, err);
}

size_t backend_resumable_prefix(const Backend *backend, size_t sequence, size_t count) {
    return backend->kind->resumable_prefix ? backend->kind->resumable_prefix(backend->state, sequence, count)
                                           : count;
}

bool backend_reconnect(Backend *backend, bool *kv_lost, Error *err) {
    *kv_lost = false;
    return !backend->kind->reconnect || backend->kind->reconnect(backend->state, kv_lost, err);
}

RpcTraffic backend_traffic(const Backend *backend) {
    return backend->kind->traffic ? backend->kind->traffic(backend->state) : (RpcTraffic){0};
}

void backend_close(Backend *backend) {
    if (backend->state)
        backend->kind->close(backend->state);
    *backend = (Backend){0};
}
