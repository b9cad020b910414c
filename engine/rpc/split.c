/* Arranges rpc workers and local back ends into a pipeline of stages, and runs batches through it. */
#include "engine/rpc/split.h"

#include "common/util/alloc.h"
#include "engine/rpc/client.h"
#include "engine/rpc/local_worker.h"

typedef struct {
    LayerRange layers;
    RpcClient *remote; /* NULL if the stage runs in this process */
    Backend local;
} PipelineStage;

typedef struct {
    Child *children;
    size_t child_count;
    RpcClient *remotes;
    size_t remote_count;
    PipelineStage *stages; /* in the order of their layers */
    size_t stage_count;
    float *hidden_states;
} SplitBackend;

static bool start_workers(SplitBackend *split, const SplitPlan *plan, const BackendConfig *config,
                          Strings *addresses, Error *err) {
    size_t layers = config->layers.end;
    if (plan->addresses)
        return FAIL(err, "give either --rpc or --workers");
    if (plan->workers > layers)
        return FAIL(err, "%zu workers are more than the model's %zu layers", plan->workers, layers);
    for (size_t i = 0; i < plan->workers; i++) {
        BackendConfig worker_config = *config;
        worker_config.layers = (LayerRange){i * layers / plan->workers, (i + 1) * layers / plan->workers};
        if (!local_worker_start(PUSH(split->children, split->child_count), plan->model_path, plan->kind->name,
                                &worker_config, err))
            return false;
        /* Wait for each worker before starting the next. Otherwise two workers would both count a GPU's free
         * memory as theirs. */
        char *address = local_worker_address(&split->children[i], err);
        if (!address)
            return false;
        strings_adopt(addresses, address);
    }
    return true;
}

static int by_first_layer(const void *a, const void *b) {
    size_t first = ((const RpcClient *)a)->layers.first, second = ((const RpcClient *)b)->layers.first;
    return (first > second) - (first < second);
}

static bool connect_workers(SplitBackend *split, const SplitPlan *plan, const ModelFile *model,
                            const BackendConfig *config, Error *err) {
    Strings addresses = {0};
    strings_split(&addresses, plan->addresses ? plan->addresses : "", "+, ");
    bool ok = !plan->workers || start_workers(split, plan, config, &addresses, err);
    if (ok && !addresses.count)
        ok = FAIL(err, "--rpc names no worker");
    for (size_t i = 0; ok && i < addresses.count; i++)
        ok = rpc_client_open(PUSH(split->remotes, split->remote_count), addresses.items[i], -1,
                             plan->timeout_s, model, config, err);
    if (ok)
        qsort(split->remotes, split->remote_count, sizeof *split->remotes, by_first_layer);
    strings_release(&addresses);
    return ok;
}

static bool arrange_stages(SplitBackend *split, const SplitPlan *plan, const ModelFile *model,
                           BackendConfig config, Error *err) {
    for (size_t i = 0, next = 0; i <= split->remote_count; i++) {
        RpcClient *remote = i < split->remote_count ? &split->remotes[i] : NULL;
        config.layers = (LayerRange){next, remote ? remote->layers.first : model->shape.n_layers};
        if (remote && remote->layers.first < next)
            return FAIL(err, "the rpc workers %s and %s both hold layer %zu", remote[-1].address,
                        remote->address, remote->layers.first);
        if (config.layers.end > next) {
            PipelineStage *stage = PUSH(split->stages, split->stage_count);
            stage->layers = config.layers;
            if (!backend_open(&stage->local, plan->kind, model, &config, err))
                return false;
        }
        if (remote) {
            *PUSH(split->stages, split->stage_count) =
                (PipelineStage){.layers = remote->layers, .remote = remote};
            next = remote->layers.end;
        }
    }
    return true;
}

static bool split_forward(void *state, const Batch *batch, Error *err) {
    SplitBackend *split = state;
    for (PipelineStage *stage = split->stages; stage < split->stages + split->stage_count; stage++) {
        Batch stage_batch = *batch;
        stage_batch.layers = stage->layers;
        stage_batch.hidden_states = split->hidden_states;
        bool ok = stage->remote ? rpc_client_forward(stage->remote, &stage_batch, err)
                                : backend_forward(&stage->local, &stage_batch, err);
        if (!ok)
            return false;
    }
    return true;
}

static bool split_copy_prefix(void *state, PrefixCopy copy, Error *err) {
    SplitBackend *split = state;
    bool ok = true;
    for (PipelineStage *stage = split->stages; ok && stage < split->stages + split->stage_count; stage++)
        ok = stage->remote ? rpc_client_copy_prefix(stage->remote, copy, err)
                           : backend_copy_prefix(&stage->local, copy, err);
    return ok;
}

static bool split_reconnect(void *state, bool *kv_lost, Error *err) {
    SplitBackend *split = state;
    bool ok = true;
    for (size_t i = 0; ok && i < split->remote_count; i++)
        ok = rpc_client_reconnect(&split->remotes[i], kv_lost, err);
    return ok;
}

/* Reports the first stage's settings for all stages. The addresses are left out, because ports change from
 * run to run. */
static void split_describe(const void *state, cJSON *settings) {
    const SplitBackend *split = state;
    Buf layers = {0};
    for (size_t i = 0; i < split->remote_count; i++)
        buf_printf(&layers, "%s%zu:%zu", i ? "," : "", split->remotes[i].layers.first,
                   split->remotes[i].layers.end);
    json_add_text(settings, "rpc_layers", buf_text(&layers));
    buf_release(&layers);
    const PipelineStage *first = split->stages;
    if (!first->remote)
        first->local.kind->describe(first->local.state, settings);
    else if (cJSON_IsObject(json_get(first->remote->offer, "settings")))
        json_merge(settings, json_get(first->remote->offer, "settings"));
}

static RpcTraffic split_traffic(const void *state) {
    const SplitBackend *split = state;
    RpcTraffic total = {0};
    for (size_t i = 0; i < split->remote_count; i++) {
        total.round_trips += split->remotes[i].wire.traffic.round_trips;
        total.transit_ns += split->remotes[i].wire.traffic.transit_ns;
        total.bytes += split->remotes[i].wire.traffic.bytes;
    }
    return total;
}

static void split_close(void *state) {
    SplitBackend *split = state;
    for (size_t i = 0; i < split->stage_count; i++)
        backend_close(&split->stages[i].local);
    for (size_t i = 0; i < split->remote_count; i++)
        rpc_client_close(&split->remotes[i]);
    for (size_t i = 0; i < split->child_count; i++)
        child_stop(&split->children[i], 0);
    free(split->stages);
    free(split->remotes);
    free(split->children);
    free(split->hidden_states);
    free(split);
}

static const BackendKind SPLIT_BACKEND = {.name = "rpc",
                                          .forward = split_forward,
                                          .copy_prefix = split_copy_prefix,
                                          .describe = split_describe,
                                          .close = split_close,
                                          .traffic = split_traffic,
                                          .reconnect = split_reconnect};

bool split_open(Backend *backend, const SplitPlan *plan, const ModelFile *model, const BackendConfig *config,
                Error *err) {
    SplitBackend *split = xcalloc(1, sizeof *split);
    split->hidden_states = xcalloc(config->batch * model->shape.d_model, sizeof(float));
    *backend = (Backend){&SPLIT_BACKEND, split, &model->shape, *config};
    return connect_workers(split, plan, model, config, err) &&
           arrange_stages(split, plan, model, *config, err);
}
