#include "engine/rpc/split.h"

#include "common/util/alloc.h"
#include "engine/rpc/local_worker.h"
#include "engine/rpc/remote.h"

typedef struct {
    LayerRange layers;
    Remote *remote; /* NULL for layers that are here */
    Backend local;
} Part;

typedef struct {
    Child *children;
    size_t child_count;
    Remote *remotes;
    size_t remote_count;
    Part *parts; /* in the order of their layers */
    size_t part_count;
    float *hidden;
} Split;

static bool start_workers(Split *split, const SplitPlan *plan, const BackendConfig *config,
                          Strings *addresses, Error *err) {
    size_t layers = config->layers.end;
    if (plan->addresses)
        return FAIL(err, "give either --rpc or --workers");
    if (plan->workers > layers)
        return FAIL(err, "%zu workers are more than the model's %zu layers", plan->workers, layers);
    for (size_t i = 0; i < plan->workers; i++) {
        BackendConfig share = *config;
        share.layers = (LayerRange){i * layers / plan->workers, (i + 1) * layers / plan->workers};
        if (!local_worker_start(PUSH(split->children, split->child_count), plan->model_path, plan->kind->name,
                                &share, err))
            return false;
        /* One at a time, or two would count the same free memory of a GPU. */
        char *address = local_worker_address(&split->children[i], err);
        if (!address)
            return false;
        strings_adopt(addresses, address);
    }
    return true;
}

static int by_first_layer(const void *a, const void *b) {
    size_t first = ((const Remote *)a)->layers.first, second = ((const Remote *)b)->layers.first;
    return (first > second) - (first < second);
}

static bool connect_workers(Split *split, const SplitPlan *plan, const ModelFile *model,
                            const BackendConfig *config, Error *err) {
    Strings addresses = {0};
    strings_split(&addresses, plan->addresses ? plan->addresses : "", "+, ");
    bool ok = (!plan->workers || start_workers(split, plan, config, &addresses, err)) &&
              (addresses.count || FAIL(err, "--rpc names no worker"));
    for (size_t i = 0; ok && i < addresses.count; i++)
        ok = remote_open(PUSH(split->remotes, split->remote_count), addresses.items[i], -1, plan->patience_s,
                         model, config, err);
    if (ok)
        qsort(split->remotes, split->remote_count, sizeof *split->remotes, by_first_layer);
    strings_release(&addresses);
    return ok;
}

static bool arrange_parts(Split *split, const SplitPlan *plan, const ModelFile *model, BackendConfig config,
                          Error *err) {
    for (size_t i = 0, next = 0; i <= split->remote_count; i++) {
        Remote *remote = i < split->remote_count ? &split->remotes[i] : NULL;
        config.layers = (LayerRange){next, remote ? remote->layers.first : model->shape.layers};
        if (remote && remote->layers.first < next)
            return FAIL(err, "the rpc workers %s and %s both hold layer %zu", remote[-1].address,
                        remote->address, remote->layers.first);
        if (config.layers.end > next) {
            Part *part = PUSH(split->parts, split->part_count);
            part->layers = config.layers;
            if (!backend_open(&part->local, plan->kind, model, &config, err))
                return false;
        }
        if (remote) {
            *PUSH(split->parts, split->part_count) = (Part){.layers = remote->layers, .remote = remote};
            next = remote->layers.end;
        }
    }
    return true;
}

static bool split_forward(void *state, const Batch *batch, Error *err) {
    Split *split = state;
    for (Part *part = split->parts; part < split->parts + split->part_count; part++) {
        Batch share = {batch->items, batch->count, part->layers, split->hidden, batch->logits};
        if (!(part->remote ? remote_forward(part->remote, &share, err)
                           : backend_forward(&part->local, &share, err)))
            return false;
    }
    return true;
}

/* The first part's settings stand for all. Addresses are left out, since ports change from run to run. */
static void split_describe(const void *state, cJSON *settings) {
    const Split *split = state;
    Buf layers = {0};
    for (size_t i = 0; i < split->remote_count; i++)
        buf_printf(&layers, "%s%zu:%zu", i ? "," : "", split->remotes[i].layers.first,
                   split->remotes[i].layers.end);
    json_add_text(settings, "rpc_layers", buf_text(&layers));
    buf_release(&layers);
    const Part *first = split->parts;
    if (!first->remote)
        first->local.kind->describe(first->local.state, settings);
    else if (cJSON_IsObject(json_get(first->remote->offer, "settings")))
        json_merge(settings, json_get(first->remote->offer, "settings"));
}

static Traffic split_traffic(const void *state) {
    const Split *split = state;
    Traffic total = {0};
    for (size_t i = 0; i < split->remote_count; i++) {
        total.round_trips += split->remotes[i].wire.traffic.round_trips;
        total.transit_ns += split->remotes[i].wire.traffic.transit_ns;
        total.bytes += split->remotes[i].wire.traffic.bytes;
    }
    return total;
}

static void split_close(void *state) {
    Split *split = state;
    for (size_t i = 0; i < split->part_count; i++)
        backend_close(&split->parts[i].local);
    for (size_t i = 0; i < split->remote_count; i++)
        remote_close(&split->remotes[i]);
    for (size_t i = 0; i < split->child_count; i++)
        child_stop(&split->children[i], 0);
    free(split->parts);
    free(split->remotes);
    free(split->children);
    free(split->hidden);
    free(split);
}

static const BackendKind SPLIT_BACKEND = {"rpc",          NULL,        split_forward,
                                          split_describe, split_close, split_traffic};

bool split_open(Backend *backend, const SplitPlan *plan, const ModelFile *model, const BackendConfig *config,
                Error *err) {
    Split *split = xcalloc(1, sizeof *split);
    split->hidden = xcalloc(config->batch * model->shape.width, sizeof(float));
    *backend = (Backend){&SPLIT_BACKEND, split, &model->shape, *config};
    return connect_workers(split, plan, model, config, err) &&
           arrange_parts(split, plan, model, *config, err);
}
