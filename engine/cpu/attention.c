/* Attention as two matmuls for each tile of the KV cache: queries times keys, and then softmax weights times
 * values. */
#include "engine/cpu/attention.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

/* The query rows in a block. This is a multiple of the x86 kernels' tile sizes, and that many rows of scores
 * take a third of the L1 cache. */
enum { QUERY_BLOCK_ROWS = 24 };

/* The queries that share one KV head, for consecutive tokens of one sequence. There is one row for each token
 * and query head, and `queries`, `outputs`, `scores`, `maxima` and `sums` each have an entry for each row. */
typedef struct {
    const BatchItem *items;
    size_t rows, heads_per_kv, padded_dim;
    size_t window; /* as in LayerAttention */
    float *queries, *outputs, *scores, *maxima, *sums;
    ActivationBlock *quantised_queries; /* used only with a quantised KV cache */
    float *dequantized;
    void *scratch;
} QueryBlock;

/* Points the block's arrays into `memory`, and returns how many floats they take. With a NULL `memory` it
 * only counts. */
static size_t lay_out(const Attention *attention, float *memory, QueryBlock *block) {
    block->heads_per_kv = attention->n_heads / attention->cache.n_heads;
    block->padded_dim = round_up(attention->cache.head_dim, PANEL_ROWS);
    size_t rows = attention->block_tokens * block->heads_per_kv, used = 0;
    float *quantised_queries = NULL;
    const struct {
        float **start;
        size_t count;
    } parts[] = {{&block->queries, rows * block->padded_dim},
                 {&block->outputs, rows * block->padded_dim},
                 {&block->scores, rows * KV_TILE},
                 {&block->maxima, rows},
                 {&block->sums, rows},
                 {&block->dequantized, PANEL_ROWS * KV_TILE},
                 {&quantised_queries, rows * block->padded_dim}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *parts[i].start = memory ? memory + used : NULL;
        used += round_up(parts[i].count, PANEL_ROWS);
    }
    block->quantised_queries = (ActivationBlock *)quantised_queries;
    return used;
}

bool attention_init(Attention *attention, const ModelShape *shape, const BackendConfig *config, Error *err) {
    *attention = (Attention){
        .n_heads = shape->n_heads,
        .shape = shape,
        .block_tokens = MAX(QUERY_BLOCK_ROWS / (shape->n_heads / shape->n_kv_heads), 1),
        .block_starts = xcalloc(config->batch + 1, sizeof(size_t)),
    };
    if (!kv_cache_init(&attention->cache, shape, config, err))
        return false;
    attention->scratch_floats = lay_out(attention, NULL, &(QueryBlock){0});
    return page_alloc(&attention->scratch, config->threads * attention->scratch_floats * sizeof(float),
                      "attention scores", err);
}

void attention_release(Attention *attention) {
    kv_cache_release(&attention->cache);
    page_free(&attention->scratch);
    free(attention->block_starts);
    *attention = (Attention){0};
}

static size_t first_visible(const QueryBlock *block, const BatchItem *item) {
    return block->window ? item->position - MIN(item->position, block->window - 1) : 0;
}

static void score_keys(const KvCache *cache, const Kernels *kernels, const QueryBlock *block,
                       const uint8_t *tile, size_t count) {
    bool quantised = weight_is_quantised(cache->type);
    MatmulArgs matmul = {.panel = tile,
                         .columns = cache->head_dim,
                         .inputs = quantised ? (const void *)block->quantised_queries : block->queries,
                         .input_stride = quantised ? block->padded_dim / QUANT_BLOCK : block->padded_dim,
                         .tokens = block->rows,
                         .out = block->scores,
                         .out_stride = KV_TILE,
                         .scratch = block->scratch};
    for (; matmul.out < block->scores + count; matmul.out += PANEL_ROWS) {
        kernels->matmul[cache->type](&matmul);
        matmul.panel += cache->key_bytes / (KV_TILE / PANEL_ROWS);
    }
}

/* Turns a row's scores for the `count` positions from `start` into softmax weights; masked positions get
 * zero. If the running maximum rises, the sum and the output so far are rescaled to match. */
static void softmax_row(const Attention *attention, const Kernels *kernels, const QueryBlock *block,
                        size_t row, size_t start, size_t count) {
    const BatchItem *item = &block->items[row / block->heads_per_kv];
    size_t from = MIN(MAX(first_visible(block, item), start) - start, count),
           to = MIN(MAX(item->position + 1U, start) - start, count);
    float *scores = block->scores + row * KV_TILE, scale = attention->shape->attention_scale,
          before = block->maxima[row];
    if (to - from < count) {
        memset(scores, 0, from * sizeof *scores);
        memset(scores + to, 0, (count - to) * sizeof *scores);
    }
    float sum = kernels->online_softmax(scores + from, to - from, scale, &block->maxima[row]);
    if (block->maxima[row] > before && block->sums[row] > 0) {
        float exponent = (before - block->maxima[row]) * scale,
              rescale = exponent < SOFTMAX_FLOOR ? 0 : expf(exponent);
        block->sums[row] *= rescale;
        for (size_t i = row * block->padded_dim; i < (row + 1) * block->padded_dim; i++)
            block->outputs[i] *= rescale;
    }
    block->sums[row] += sum;
}

static void accumulate_values(const KvCache *cache, const Kernels *kernels, const QueryBlock *block,
                              const uint8_t *tile, size_t count) {
    for (size_t at = 0; at < cache->head_dim; at += PANEL_ROWS)
        kernels->matmul[cache->type == WEIGHT_F16 ? WEIGHT_F16 : WEIGHT_F32](&(MatmulArgs){
            kv_cache_values(cache, kernels, tile, at, count, block->dequantized), count, block->scores,
            KV_TILE, block->rows, block->outputs + at, block->padded_dim, .accumulate = true});
}

typedef struct {
    const Attention *attention;
    const ComputeContext *compute;
    size_t layer, n_blocks;
    const BatchItem *items;
    const float *queries;
    float *out;
} AttentionJob;

static void attend_block(const AttentionJob *job, size_t first, size_t end, size_t kv_head, size_t thread) {
    const Attention *attention = job->attention;
    const KvCache *cache = &attention->cache;
    const Kernels *kernels = &job->compute->kernels;
    QueryBlock block = {.items = job->items + first,
                        .window = model_shape_attention(attention->shape, job->layer).window,
                        .scratch = compute_scratch(job->compute, thread)};
    lay_out(attention, (float *)attention->scratch.data + thread * attention->scratch_floats, &block);
    block.rows = (end - first) * block.heads_per_kv;
    size_t head_dim = cache->head_dim, length = job->items[end - 1].position + 1U,
           origin = (first * attention->n_heads + kv_head * block.heads_per_kv) * head_dim,
           token_step = attention->n_heads * head_dim;
    for (size_t row = 0; row < block.rows; row++) {
        memcpy(block.queries + row * block.padded_dim,
               job->queries + origin + row / block.heads_per_kv * token_step +
                   row % block.heads_per_kv * head_dim,
               head_dim * sizeof(float));
        block.maxima[row] = -INFINITY;
        block.sums[row] = 0;
    }
    memset(block.outputs, 0, block.rows * block.padded_dim * sizeof(float));
    if (weight_is_quantised(cache->type))
        kernels->quantize(block.queries, block.quantised_queries, block.rows * head_dim);

    for (size_t start = first_visible(&block, block.items) / KV_TILE * KV_TILE; start < length;
         start += KV_TILE) {
        const uint8_t *tile = kv_cache_tile(cache, job->layer, block.items->sequence, kv_head, start);
        size_t count = MIN(KV_TILE, length - start);
        score_keys(cache, kernels, &block, tile, count);
        for (size_t row = 0; row < block.rows; row++)
            softmax_row(attention, kernels, &block, row, start, count);
        accumulate_values(cache, kernels, &block, tile, count);
    }
    for (size_t row = 0; row < block.rows; row++) {
        float *out = job->out + origin + row / block.heads_per_kv * token_step +
                     row % block.heads_per_kv * head_dim,
              inverse_sum = 1 / block.sums[row];
        for (size_t i = 0; i < head_dim; i++)
            out[i] = block.outputs[row * block.padded_dim + i] * inverse_sum;
    }
}

static void attend_blocks(void *context, size_t begin, size_t end, size_t thread) {
    const AttentionJob *job = context;
    for (size_t i = begin; i < end; i++) {
        /* The order is head by head, so that a head's keys stay in the CPU's cache. Within a head the last
         * blocks go first, because they attend to the most positions. */
        const size_t *start = &job->attention->block_starts[job->n_blocks - 1 - i % job->n_blocks];
        attend_block(job, start[0], start[1], i / job->n_blocks, thread);
    }
}

void attention_run(const Attention *attention, const ComputeContext *compute, size_t layer,
                   const Batch *batch, const float *queries, float *out) {
    const BatchItem *items = batch->items;
    size_t *starts = attention->block_starts, n_blocks = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!i || i - starts[n_blocks - 1] == attention->block_tokens ||
            items[i].sequence != items[i - 1].sequence || items[i].position != items[i - 1].position + 1)
            starts[n_blocks++] = i;
    starts[n_blocks] = batch->count;
    pool_for(compute->pool, n_blocks * attention->cache.n_heads, 1, attend_blocks,
             &(AttentionJob){attention, compute, layer, n_blocks, items, queries, out});
}
