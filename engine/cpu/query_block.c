/* Attention as two matmuls for each tile of the KV cache: queries times keys, and then softmax weights times
 * values. */
#include "engine/cpu/query_block.h"

#include <math.h>
#include <string.h>

#include "engine/cpu/arena.h"

static size_t most_rows(const Attention *attention) {
    return attention->block_tokens * attention->heads_per_kv;
}

size_t partial_floats(const Attention *attention) {
    return most_rows(attention) * attention->padded_dim + 2 * round_up(most_rows(attention), PANEL_ROWS);
}

Partial partial_at(const Attention *attention, float *memory, size_t index) {
    size_t rows = round_up(most_rows(attention), PANEL_ROWS);
    float *start = memory + index * partial_floats(attention);
    return (Partial){start, start + rows, start + 2 * rows};
}

void partial_clear(const QueryBlock *block, Partial partial) {
    for (size_t row = 0; row < block->rows; row++) {
        partial.maxima[row] = -INFINITY;
        partial.sums[row] = 0;
    }
    memset(partial.outputs, 0, block->rows * block->attention->padded_dim * sizeof(float));
}

/* The softmax weight of a score, relative to a larger one. */
static float weight_below(const QueryBlock *block, float score, float larger) {
    float exponent = (score - larger) * block->attention->shape->attention_scale;
    return exponent < SOFTMAX_FLOOR ? 0 : expf(exponent);
}

/* Rescales what a row has summed so far, if its largest score has risen. */
static void raise_maximum(const QueryBlock *block, Partial partial, size_t row, float largest) {
    size_t dim = block->attention->padded_dim;
    if (largest > partial.maxima[row] && partial.sums[row] > 0) {
        float rescale = weight_below(block, partial.maxima[row], largest);
        partial.sums[row] *= rescale;
        for (size_t i = row * dim; i < (row + 1) * dim; i++)
            partial.outputs[i] *= rescale;
    }
    partial.maxima[row] = MAX(partial.maxima[row], largest);
}

void partial_merge(const QueryBlock *block, Partial total, Partial part) {
    for (size_t dim = block->attention->padded_dim, row = 0; row < block->rows; row++) {
        if (part.sums[row] == 0)
            continue;
        raise_maximum(block, total, row, part.maxima[row]);
        float weight = weight_below(block, part.maxima[row], total.maxima[row]);
        total.sums[row] += weight * part.sums[row];
        block->kernels->add_scaled(total.outputs + row * dim, part.outputs + row * dim, weight, dim);
    }
}

size_t query_block_lay_out(QueryBlock *block, uint8_t *memory) {
    size_t rows = most_rows(block->attention), dim = block->attention->padded_dim;
    Arena arena = {memory, 0};
    block->queries = arena_take_floats(&arena, rows * dim);
    block->scores = arena_take_floats(&arena, rows * KV_TILE);
    block->spare_partials = arena_take_floats(&arena, 2 * partial_floats(block->attention));
    block->dequantized = arena_take_floats(&arena, dim * KV_TILE);
    block->quantised_queries = arena_take(&arena, rows * (dim / QUANT_BLOCK), sizeof(ActivationBlock));
    return arena.used;
}

size_t query_block_first_visible(const QueryBlock *block, const BatchItem *item) {
    return block->window ? item->position - MIN(item->position, block->window - 1) : 0;
}

/* Where the block's heads for one of its tokens are, among those of all heads. */
static size_t token_offset(const QueryBlock *block, size_t token) {
    const ModelShape *shape = block->attention->shape;
    return (token * shape->n_heads + block->kv_head * block->attention->heads_per_kv) * shape->head_dim;
}

void query_block_load(const QueryBlock *block, const float *queries) {
    size_t heads = block->attention->heads_per_kv, head_dim = block->attention->shape->head_dim;
    for (size_t token = 0; token * heads < block->rows; token++)
        memcpy(block->queries + token * heads * head_dim, queries + token_offset(block, token),
               heads * head_dim * sizeof *queries);
    if (weight_is_quantised(block->attention->cache.type))
        block->kernels->quantize(block->queries, block->quantised_queries, block->rows * head_dim);
}

void query_block_store(const QueryBlock *block, Partial total, float *out) {
    size_t heads = block->attention->heads_per_kv, head_dim = block->attention->shape->head_dim;
    for (size_t token = 0, row = 0; row < block->rows; token++) {
        float *head = memset(out + token_offset(block, token), 0, heads * head_dim * sizeof *out);
        for (; row < (token + 1) * heads; row++, head += head_dim)
            block->kernels->add_scaled(head, total.outputs + row * block->attention->padded_dim,
                                       1 / total.sums[row], head_dim);
    }
}

static void score_keys(const QueryBlock *block, const uint8_t *tile, size_t count) {
    const KvCache *cache = &block->attention->cache;
    bool quantised = weight_is_quantised(cache->type);
    block->kernels->matmul[cache->type](&(MatmulArgs){
        .panel = tile,
        .panels = divide_up(count, PANEL_ROWS),
        .panel_stride = cache->key_bytes / (KV_TILE / PANEL_ROWS),
        .columns = cache->head_dim,
        .inputs = quantised ? (const void *)block->quantised_queries : block->queries,
        .input_stride = quantised ? cache->head_dim / QUANT_BLOCK : cache->head_dim,
        .tokens = block->rows,
        .out = block->scores,
        .out_stride = KV_TILE,
        .scratch = block->matmul_scratch,
    });
}

/* Turns one token's scores for the `count` positions from `start` into softmax weights; masked positions get
 * zero. */
static void softmax_token(const QueryBlock *block, size_t token, size_t start, size_t count,
                          Partial partial) {
    const BatchItem *item = &block->items[token];
    size_t from = MIN(MAX(query_block_first_visible(block, item), start) - start, count),
           to = MIN(MAX(item->position + 1U, start) - start, count), heads = block->attention->heads_per_kv;
    for (size_t row = token * heads; row < (token + 1) * heads; row++) {
        float *scores = block->scores + row * KV_TILE, largest = partial.maxima[row];
        float sum = block->kernels->online_softmax(scores + from, to - from,
                                                   block->attention->shape->attention_scale, &largest);
        if (from)
            memset(scores, 0, from * sizeof *scores);
        if (to < count)
            memset(scores + to, 0, (count - to) * sizeof *scores);
        raise_maximum(block, partial, row, largest);
        partial.sums[row] += sum;
    }
}

static void accumulate_values(const QueryBlock *block, const uint8_t *tile, size_t count, Partial partial) {
    const KvCache *cache = &block->attention->cache;
    WeightType type = cache->type == WEIGHT_F16 ? WEIGHT_F16 : WEIGHT_F32;
    block->kernels->matmul[type](&(MatmulArgs){
        .panel = kv_cache_values(cache, block->kernels, tile, count, block->dequantized),
        .panels = block->attention->padded_dim / PANEL_ROWS,
        .panel_stride = panel_bytes(type, KV_TILE),
        .columns = count,
        .inputs = block->scores,
        .input_stride = KV_TILE,
        .tokens = block->rows,
        .out = partial.outputs,
        .out_stride = block->attention->padded_dim,
        .accumulate = true,
    });
}

void query_block_attend(const QueryBlock *block, size_t start, size_t end, Partial partial) {
    partial_clear(block, partial);
    for (; start < end; start += KV_TILE) {
        const uint8_t *tile = kv_cache_tile(&block->attention->cache, block->layer, block->items->sequence,
                                            block->kv_head, start);
        size_t count = MIN(KV_TILE, end - start);
        score_keys(block, tile, count);
        for (size_t token = 0; token * block->attention->heads_per_kv < block->rows; token++)
            softmax_token(block, token, start, count, partial);
        accumulate_values(block, tile, count, partial);
    }
}
