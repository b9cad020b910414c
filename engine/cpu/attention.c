#include "engine/cpu/attention.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"

/* Query rows that share one pass over a head's cache: a multiple of every kernel's tile. */
enum { TILE_ROWS = 24 };

static size_t group_of(const Attention *attention) {
    return attention->heads / attention->kv_heads;
}

/* The floats in one head's keys, and as many again in its values. */
static size_t head_floats(const Attention *attention) {
    return attention->padded_context * attention->padded_head;
}

static float *keys_of(const Attention *attention, size_t layer, size_t sequence, size_t kv_head) {
    size_t index =
        ((layer - attention->first_layer) * attention->sequences + sequence) * attention->kv_heads + kv_head;
    return (float *)attention->cache.data + 2 * index * head_floats(attention);
}

bool attention_init(Attention *attention, const ModelShape *shape, const BackendConfig *config, Error *err) {
    *attention = (Attention){
        .heads = shape->heads,
        .kv_heads = shape->kv_heads,
        .head_size = shape->head_size,
        .first_layer = config->layers.first,
        .sequences = config->sequences,
        .padded_context = round_up(config->context, PANEL_ROWS),
        .padded_head = round_up(shape->head_size, PANEL_ROWS),
        .tile_starts = xcalloc(config->batch + 1, sizeof(size_t)),
    };
    attention->tile_tokens = MAX(TILE_ROWS / group_of(attention), 1);
    attention->scratch_floats =
        attention->tile_tokens * group_of(attention) * (attention->padded_head + attention->padded_context);
    size_t cached_heads = (config->layers.end - config->layers.first) * config->sequences * shape->kv_heads;
    size_t bytes = 2 * cached_heads * head_floats(attention) * sizeof(float);
    return (config->sequences > 1
                ? pages_reserve_sparse(&attention->cache, bytes, "the KV cache (fewer slots need less)", err)
                : pages_reserve(&attention->cache, bytes, "the KV cache (a smaller context needs less)",
                                err)) &&
           pages_reserve(&attention->scratch, config->threads * attention->scratch_floats * sizeof(float),
                         "attention scores", err);
}

void attention_release(Attention *attention) {
    pages_release(&attention->cache);
    pages_release(&attention->scratch);
    free(attention->tile_starts);
    *attention = (Attention){0};
}

/* Where an element lies in a matrix of F32 panels. */
static size_t panel_index(size_t row, size_t column, size_t columns) {
    return (row / PANEL_ROWS * columns + column) * PANEL_ROWS + row % PANEL_ROWS;
}

void attention_store(const Attention *attention, size_t layer, const BatchItem *item, const float *keys,
                     const float *values) {
    size_t size = attention->head_size;
    for (size_t head = 0; head < attention->kv_heads; head++, keys += size, values += size) {
        float *cached_keys = keys_of(attention, layer, item->sequence, head);
        float *cached_values = cached_keys + head_floats(attention);
        for (size_t i = 0; i < size; i++) {
            cached_keys[panel_index(item->position, i, size)] = keys[i];
            cached_values[panel_index(i, item->position, attention->padded_context)] = values[i];
        }
    }
}

typedef struct {
    const Attention *attention;
    const Kernels *kernels;
    size_t layer, tiles;
    const BatchItem *items;
    const float *queries;
    float *out;
} Attending;

/* All the query heads of one KV head, for neighbouring tokens of one sequence. */
static void attend_tile(const Attending *job, size_t first, size_t end, size_t kv_head, float *scratch) {
    const Attention *attention = job->attention;
    size_t size = attention->head_size, padded = attention->padded_head, group = group_of(attention);
    size_t rows = (end - first) * group, length = job->items[end - 1].position + 1U,
           stride = round_up(length, PANEL_ROWS);
    const float *keys = keys_of(attention, job->layer, job->items[first].sequence, kv_head);
    const float *values = keys + head_floats(attention);
    float *heads = scratch, *scores = scratch + rows * padded;
    void (*product)(const Product *) = job->kernels->product[WEIGHT_F32];

    size_t origin = (first * attention->heads + kv_head * group) * size, token_step = attention->heads * size;
    for (size_t row = 0; row < rows; row++)
        memcpy(heads + row * padded, job->queries + origin + row / group * token_step + row % group * size,
               size * sizeof(float));
    for (size_t at = 0; at < length; at += PANEL_ROWS)
        product(
            &(Product){(const uint8_t *)(keys + at * size), size, heads, padded, rows, scores + at, stride});
    for (size_t row = 0; row < rows; row++) {
        size_t visible = job->items[first + row / group].position + 1U;
        job->kernels->softmax(scores + row * stride, visible, 1 / sqrtf((float)size));
        memset(scores + row * stride + visible, 0, (length - visible) * sizeof(float));
    }
    for (size_t at = 0; at < size; at += PANEL_ROWS)
        product(&(Product){(const uint8_t *)(values + at * attention->padded_context), length, scores, stride,
                           rows, heads + at, padded});
    for (size_t row = 0; row < rows; row++)
        memcpy(job->out + origin + row / group * token_step + row % group * size, heads + row * padded,
               size * sizeof(float));
}

static void attend_tiles(void *context, size_t begin, size_t end, size_t thread) {
    const Attending *job = context;
    const Attention *attention = job->attention;
    for (size_t i = begin; i < end; i++) {
        /* Head by head, so that a head's keys stay in cache, and the longest tiles first. */
        const size_t *start = &attention->tile_starts[job->tiles - 1 - i % job->tiles];
        attend_tile(job, start[0], start[1], i / job->tiles,
                    (float *)attention->scratch.data + thread * attention->scratch_floats);
    }
}

void attention_run(const Attention *attention, const Compute *compute, size_t layer, const Batch *batch,
                   const float *queries, float *out) {
    const BatchItem *items = batch->items;
    size_t *starts = attention->tile_starts, tiles = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!i || i - starts[tiles - 1] == attention->tile_tokens ||
            items[i].sequence != items[i - 1].sequence || items[i].position != items[i - 1].position + 1)
            starts[tiles++] = i;
    starts[tiles] = batch->count;
    pool_for(compute->pool, tiles * attention->kv_heads, 1, attend_tiles,
             &(Attending){attention, &compute->kernels, layer, tiles, items, queries, out});
}
