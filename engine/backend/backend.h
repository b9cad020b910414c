/* What a back end does: hold a range of a model's layers with their KV cache, and run batches through
 * them. Order: open, forward any number of times from one thread, close. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/model_file.h"

/* From `first` up to, and not including, `end`. */
typedef struct {
    size_t first, end;
} LayerRange;

/* A token attends to the positions of its sequence up to its own. The earlier ones must have been run
 * already, or be in the same batch. Running a position again replaces it, so nothing needs clearing. */
typedef struct {
    int32_t token;
    uint32_t position, sequence;
    bool wants_logits;
} BatchItem;

typedef struct {
    const BatchItem *items;
    size_t count;
    LayerRange layers;
    /* count x width. Read if the range starts after the first layer; written if it ends before the last. */
    float *hidden;
    /* If the range reaches the last layer: a vocabulary's worth for each item that wants it, in order. */
    float *logits;
} Batch;

typedef struct {
    LayerRange layers;
    size_t context; /* positions in each sequence */
    size_t sequences;
    size_t batch; /* the most items in a batch */
    size_t threads;
    const char *isa;     /* NULL for the best that this CPU has */
    size_t cpu_layers;   /* how many of the first that a GPU back end leaves to the CPU */
    const char *kv_type; /* NULL for F16 */
} BackendConfig;

/* With other processes. Bytes count in both directions. */
typedef struct {
    size_t round_trips, bytes;
    int64_t transit_ns; /* of the round trips, less the time that the other side worked */
} Traffic;

typedef struct {
    const char *name;
    /* Borrows `model` until close. Returns NULL on failure. */
    void *(*open)(const ModelFile *model, const BackendConfig *config, Error *err);
    /* The batch has been checked. Allocates nothing. */
    bool (*forward)(void *state, const Batch *batch, Error *err);
    /* Adds its effective settings. */
    void (*describe)(const void *state, cJSON *settings);
    void (*close)(void *state);
    /* Since it was opened. NULL if it has none. */
    Traffic (*traffic)(const void *state);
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
/* Refuses a batch that is outside the configuration. */
bool backend_forward(Backend *backend, const Batch *batch, Error *err);
Traffic backend_traffic(const Backend *backend);
void backend_close(Backend *backend);
