/* One thread's part of attention: a block of queries against a range of one head's KV cache. Call
 * query_block_load, and then query_block_attend for each range. */
#pragma once

#include "engine/cpu/attention.h"

/* The queries that share one KV head, for consecutive tokens of one sequence. There is a row for each token
 * and query head. */
typedef struct {
    const Attention *attention;
    const Kernels *kernels;
    const BatchItem *items;
    size_t rows, layer, kv_head;
    size_t window; /* as in LayerAttention */
    void *matmul_scratch;
    /* query_block_lay_out sets the rest. */
    float *queries, *scores, *dequantized;
    ActivationBlock *quantised_queries; /* used only with a quantised KV cache */
    float *spare_partials;              /* room for two Partials */
} QueryBlock;

/* Attention over some of the positions. For each row it has the largest score, the sum of the softmax weights
 * relative to that score, and the values summed with those weights. A row that saw no position has a sum of
 * 0. */
typedef struct {
    float *maxima, *sums, *outputs;
} Partial;

size_t partial_floats(const Attention *attention);
/* Returns Partial number `index` of those that lie in `memory`. */
Partial partial_at(const Attention *attention, float *memory, size_t index);
void partial_clear(const QueryBlock *block, Partial partial);
/* Makes `total` the attention over its own positions and those of `part`. */
void partial_merge(const QueryBlock *block, Partial total, Partial part);

/* Points the block's arrays into `memory`, and returns how many bytes they take. With a NULL `memory` it
 * only counts. */
size_t query_block_lay_out(QueryBlock *block, uint8_t *memory);
/* The first position that an item sees. */
size_t query_block_first_visible(const QueryBlock *block, const BatchItem *item);
/* `queries` and `out` start at the row of the block's first token, and are as in attention_run. */
void query_block_load(const QueryBlock *block, const float *queries);
void query_block_store(const QueryBlock *block, Partial total, float *out);
/* Overwrites `partial` with the attention over the positions from `start`, which begins a tile, up to `end`.
 */
void query_block_attend(const QueryBlock *block, size_t start, size_t end, Partial partial);
