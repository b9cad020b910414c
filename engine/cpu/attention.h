/* Causal grouped-query attention on the CPU, in the style of FlashAttention. It reads the KV cache one tile
 * at a time and uses an online softmax (a running maximum and sum), so its memory does not grow with the
 * context. */
#pragma once

#include "engine/cpu/kv_cache.h"
#include "engine/cpu/matrix.h"

typedef struct {
    KvCache cache;
    const ModelShape *shape;
    size_t heads_per_kv;
    size_t padded_dim; /* a head's size, rounded up to whole panels */
    /* The most consecutive tokens whose queries are processed together, in one read of a head's KV cache. */
    size_t block_tokens;
    size_t *block_starts;
    PageBlock scratch;
    size_t scratch_bytes; /* for each thread */
    PageBlock partials;   /* the results for each segment of the cache, when threads share a head */
} Attention;

/* Release `attention` afterwards, even on failure. */
bool attention_init(Attention *attention, const ModelShape *shape, const BackendConfig *config, Error *err);
/* `queries` and `out` are tokens x n_heads x head_dim. The keys and values of the whole batch must be in the
 * cache already. */
void attention_run(const Attention *attention, const ComputeContext *compute, size_t layer,
                   const Batch *batch, const float *queries, float *out);
void attention_release(Attention *attention);
