/* The interface of a back end, which holds a range of a model's layers with their KV cache, and runs batches
 * of tokens through those layers. Call backend_open, then the other functions any number of times from one
 * thread, and then backend_close. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/model_file.h"

/* The layers from `first` up to, and not including, `end`. */
typedef struct {
    size_t first, end;
} LayerRange;

/* One token of a batch. It attends to the positions of its sequence up to its own, so the earlier positions
 * must have been run already, or be in the same batch. Running a position again overwrites it in the KV
 * cache and discards the later ones, so the cache never needs clearing. */
typedef struct {
    int32_t token;
    uint32_t position, sequence;
    bool wants_logits;
} BatchItem;

enum { SAFE_REWIND = 512 };

typedef struct {
    const BatchItem *items;
    size_t count;
    LayerRange layers;
    /* count x d_model floats. They are the input if `layers` starts after the model's first layer, and
     * receive the output if `layers` ends before the model's last. */
    float *hidden_states;
    /* If `layers` includes the model's last layer, this receives n_vocab floats for each item that wants
     * logits, in the order of the items. */
    float *logits;
    /* If this is set, no logits are computed. Each item that wants them gets d_model floats here instead: its
     * hidden state after the output norm. It may be the same memory as `hidden_states`. */
    float *embeddings;
    /* If this is set, it has a position for each sequence, and layers with a sliding window may let old
     * positions go. A sequence can still be resumed at that checkpoint, and at its last SAFE_REWIND
     * positions. Before resuming anywhere, ask backend_resumable_prefix. */
    const size_t *checkpoints;
} Batch;

/* Replaces all that the sequence `to` has in the KV cache with the first `count` positions of `from`. */
typedef struct {
    uint32_t from, to, count;
} PrefixCopy;

typedef struct {
    LayerRange layers;
    size_t context; /* positions in each sequence */
    size_t sequences;
    size_t batch; /* the most items in a batch */
    size_t threads;
    const char *isa;     /* the instruction set; NULL for the best that this CPU has */
    size_t cpu_layers;   /* how many of the first layers a GPU back end leaves to the CPU */
    const char *kv_type; /* NULL for F16 */
} BackendConfig;

/* The cost of talking to rpc workers. `bytes` counts both directions. */
typedef struct {
    size_t round_trips, bytes;
    int64_t transit_ns; /* the time of the round trips, minus the time that the workers computed */
} RpcTraffic;

typedef struct {
    const char *name;
    /* Borrows `model` until close. Returns NULL on failure. */
    void *(*open)(const ModelFile *model, const BackendConfig *config, Error *err);
    /* backend_forward has already validated the batch. This function must not allocate. */
    bool (*forward)(void *state, const Batch *batch, Error *err);
    /* backend_copy_prefix has already validated the copy. */
    bool (*copy_prefix)(void *state, PrefixCopy copy, Error *err);
    /* NULL for a back end that keeps every position. It then gets no checkpoints. */
    size_t (*resumable_prefix)(const void *state, size_t sequence, size_t count);
    /* Adds the settings in effect to a JSON object. */
    void (*describe)(const void *state, cJSON *settings);
    void (*close)(void *state);
    /* The last two are NULL for a back end that uses no other process. `traffic` counts since open. */
    RpcTraffic (*traffic)(const void *state);
    bool (*reconnect)(void *state, bool *kv_lost, Error *err);
} BackendKind;

typedef struct {
    const BackendKind *kind;
    void *state;
    const ModelShape *shape;
    BackendConfig config;
} Backend;

bool backend_kv_type(const BackendConfig *config, WeightType *type, Error *err);
bool backend_open(Backend *backend, const BackendKind *kind, const ModelFile *model,
                  const BackendConfig *config, Error *err);
/* Runs a batch, after checking its size, layers, tokens and positions against the configuration. */
bool backend_forward(Backend *backend, const Batch *batch, Error *err);
bool backend_copy_prefix(Backend *backend, PrefixCopy copy, Error *err);
/* Of the first `count` positions that a sequence has run, returns the most after which it, or a copy of it,
 * can go on. */
size_t backend_resumable_prefix(const Backend *backend, size_t sequence, size_t count);
/* Connects again to any rpc worker that has dropped this client, or was restarted. Sets `*kv_lost` if there
 * is one, even on failure: every sequence must then start again from position 0. */
bool backend_reconnect(Backend *backend, bool *kv_lost, Error *err);
RpcTraffic backend_traffic(const Backend *backend);
void backend_close(Backend *backend);
