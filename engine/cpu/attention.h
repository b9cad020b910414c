/* Causal grouped-query attention, with its F32 KV cache.
 *
 * Keys and values are kept as F32 panels, so both halves of attention are ordinary products: keys with a
 * row for each position, and values with a row for each dimension. */
#pragma once

#include "common/base/pages.h"
#include "engine/cpu/matrix.h"
#include "engine/model/backend.h"

typedef struct {
    size_t heads, kv_heads, head_size;
    size_t first_layer, sequences;
    size_t padded_context, padded_head; /* in whole panels */
    size_t tile_tokens;
    Pages cache, scratch;
    size_t scratch_floats; /* for each thread */
    size_t *tile_starts;
} Attention;

/* Release `attention` afterwards, even on failure. */
bool attention_init(Attention *attention, const ModelShape *shape, const BackendConfig *config, Error *err);
/* Stores one token's keys and values, each KV heads x head size. */
void attention_store(const Attention *attention, size_t layer, const BatchItem *item, const float *keys,
                     const float *values);
/* `queries` and `out` are tokens x heads x head size. The whole batch must have been stored. */
void attention_run(const Attention *attention, const Compute *compute, size_t layer, const Batch *batch,
                   const float *queries, float *out);
void attention_release(Attention *attention);
