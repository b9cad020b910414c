/* Causal grouped-query attention. It goes through the cache a tile at a time, and keeps the softmax as a
 * running maximum and sum, so its memory does not grow with the context. */
#pragma once

#include "engine/cpu/kv_cache.h"
#include "engine/cpu/matrix.h"

typedef struct {
    KvCache cache;
    size_t heads, window;
    size_t band_tokens; /* neighbours whose queries share one pass over a head's cache */
    size_t *band_starts;
    PageBlock scratch;
    size_t scratch_floats; /* for each thread */
} Attention;

/* Release `attention` afterwards, even on failure. */
bool attention_init(Attention *attention, const ModelShape *shape, const BackendConfig *config, Error *err);
/* `queries` and `out` are tokens x heads x head size. The whole batch must have been stored. */
void attention_run(const Attention *attention, const Compute *compute, size_t layer, const Batch *batch,
                   const float *queries, float *out);
void attention_release(Attention *attention);
