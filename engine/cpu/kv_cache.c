/* The layout of the KV cache's tiles, and the encoding of keys and values into them. */
#include "engine/cpu/kv_cache.h"

#include <string.h>

#include "common/util/alloc.h"

static size_t value_size(const KvCache *cache) {
    return cache->type == WEIGHT_Q8_0 ? 1 : WEIGHT_TYPES[cache->type].block_bytes;
}

/* These two give byte offsets within a tile. `dimension` is a multiple of PANEL_ROWS. */
static size_t values_offset(const KvCache *cache, size_t dimension) {
    return cache->key_bytes + dimension * KV_TILE * value_size(cache);
}

static size_t scales_offset(const KvCache *cache, size_t dimension) {
    return values_offset(cache, round_up(cache->head_dim, PANEL_ROWS)) +
           dimension / QUANT_BLOCK * KV_TILE * sizeof(uint16_t);
}

static bool reserve_pool(KvPool *pool, size_t tile_bytes, Error *err) {
    size_t bytes = pool->heads * pool->blocks.block_count * tile_bytes;
    return pool->blocks.sequences > 1
               ? page_alloc_sparse(&pool->pages, bytes, "the KV cache (fewer slots need less)", err)
               : page_alloc(&pool->pages, bytes, "the KV cache (a smaller context needs less)", err);
}

bool kv_cache_init(KvCache *cache, const ModelShape *shape, const BackendConfig *config, Error *err) {
    *cache = (KvCache){.n_heads = shape->n_kv_heads, .head_dim = shape->head_dim};
    if (!backend_kv_type(config, &cache->type, err))
        return false;
    if (cache->type == WEIGHT_Q8_0 && shape->head_dim % QUANT_BLOCK)
        return FAIL(err, "a Q8_0 KV cache needs heads that are a multiple of 32 long, not %zu",
                    shape->head_dim);
    cache->key_bytes = KV_TILE / PANEL_ROWS * panel_bytes(cache->type, shape->head_dim);
    cache->tile_bytes = scales_offset(cache, cache->type == WEIGHT_Q8_0 ? shape->head_dim : 0);
    cache->layers = xcalloc(shape->n_layers, sizeof *cache->layers);
    /* A window in all layers, such as Mistral's, is too long to save much, and would cost prefix hits. */
    bool mixes_windows = ARCHITECTURES[shape->architecture].window_period != 0;
    for (size_t layer = config->layers.first; layer < config->layers.end; layer++) {
        KvPoolKind kind =
            mixes_windows && model_shape_attention(shape, layer).window ? KV_POOL_SLIDING : KV_POOL_WHOLE;
        cache->layers[layer] = (KvLayer){kind, cache->pools[kind].heads};
        cache->pools[kind].heads += cache->n_heads;
    }
    for (KvPoolKind kind = 0; kind < KV_POOL_COUNT; kind++) {
        KvPool *pool = &cache->pools[kind];
        pool->blocks =
            block_tables_new(config, kind == KV_POOL_SLIDING && pool->heads ? shape->sliding_window : 0);
        if (!reserve_pool(pool, cache->tile_bytes, err))
            return false;
    }
    return true;
}

/* One head's tiles lie together, as attention reads them. */
static uint8_t *tile_of(const KvCache *cache, const KvPool *pool, size_t head, uint32_t block) {
    return (uint8_t *)pool->pages.data + (head * pool->blocks.block_count + block) * cache->tile_bytes;
}

uint8_t *kv_cache_tile(const KvCache *cache, size_t layer, size_t sequence, size_t head, size_t position) {
    const KvPool *pool = &cache->pools[cache->layers[layer].pool];
    return tile_of(cache, pool, cache->layers[layer].first_head + head,
                   block_tables_at(&pool->blocks, sequence, position));
}

void kv_cache_prepare(KvCache *cache, const Batch *batch) {
    for (KvPool *pool = cache->pools; pool < cache->pools + KV_POOL_COUNT; pool++) {
        block_tables_slide(&pool->blocks, batch);
        for (const BatchItem *item = batch->items; item < batch->items + batch->count; item++) {
            uint32_t shared = block_tables_own(&pool->blocks, item),
                     own = block_tables_at(&pool->blocks, item->sequence, item->position);
            for (size_t head = 0; shared != NO_BLOCK && head < pool->heads; head++)
                memcpy(tile_of(cache, pool, head, own), tile_of(cache, pool, head, shared),
                       cache->tile_bytes);
        }
    }
}

void kv_cache_copy_prefix(KvCache *cache, PrefixCopy copy) {
    for (KvPoolKind kind = 0; kind < KV_POOL_COUNT; kind++)
        block_tables_copy_prefix(&cache->pools[kind].blocks, copy);
}

/* Up to QUANT_BLOCK values of the cache's type, in the layout that a model file uses. */
typedef union {
    float floats[QUANT_BLOCK];
    uint16_t halves[QUANT_BLOCK];
    uint8_t bytes[QUANT_BLOCK * sizeof(float)];
} EncodedBlock;

static void encode(const KvCache *cache, const Kernels *kernels, const float *values, size_t count,
                   EncodedBlock *out) {
    if (cache->type == WEIGHT_F32) {
        memcpy(out->floats, values, count * sizeof *values);
    } else if (cache->type == WEIGHT_F16) {
        kernels->to_f16(values, out->halves, count);
    } else {
        ActivationBlock block;
        kernels->quantize(values, &block, count);
        kernels->to_f16(&block.scale, out->halves, 1);
        memcpy(out->halves + 1, block.values, count);
    }
}

static void store_head(const KvCache *cache, const Kernels *kernels, uint8_t *tile, size_t position,
                       const float *keys, const float *values) {
    size_t size = value_size(cache);
    uint8_t *key_panel = tile + position / PANEL_ROWS * (cache->key_bytes / (KV_TILE / PANEL_ROWS));
    for (size_t at = 0; at < cache->head_dim; at += QUANT_BLOCK) {
        size_t count = MIN(QUANT_BLOCK, cache->head_dim - at);
        EncodedBlock encoded = {0};
        encode(cache, kernels, keys + at, count, &encoded);
        panel_put_row(cache->type, count, encoded.bytes, position % PANEL_ROWS,
                      key_panel + panel_bytes(cache->type, at));
        encode(cache, kernels, values + at, count, &encoded);
        const uint8_t *from = encoded.bytes;
        if (cache->type == WEIGHT_Q8_0) {
            memcpy(tile + scales_offset(cache, at) + position * sizeof(uint16_t), from, sizeof(uint16_t));
            from += sizeof(uint16_t);
        }
        for (size_t row = 0; row < count; row += PANEL_ROWS)
            memcpy(tile + values_offset(cache, at + row) + position * PANEL_ROWS * size, from + row * size,
                   PANEL_ROWS * size);
    }
}

void kv_cache_store(const KvCache *cache, const Kernels *kernels, size_t layer, const BatchItem *item,
                    const float *keys, const float *values) {
    for (size_t head = 0; head < cache->n_heads; head++)
        store_head(cache, kernels, kv_cache_tile(cache, layer, item->sequence, head, item->position),
                   item->position % KV_TILE, keys + head * cache->head_dim, values + head * cache->head_dim);
}

const uint8_t *kv_cache_values(const KvCache *cache, const Kernels *kernels, const uint8_t *tile,
                               size_t count, float *buffer) {
    if (cache->type != WEIGHT_Q8_0)
        return tile + values_offset(cache, 0);
    for (size_t at = 0; at < cache->head_dim; at += PANEL_ROWS)
        kernels->dequantize((const int8_t *)tile + values_offset(cache, at),
                            (const uint16_t *)(tile + scales_offset(cache, at)), buffer + at * KV_TILE,
                            count);
    return (const uint8_t *)buffer;
}

void kv_cache_release(KvCache *cache) {
    for (KvPool *pool = cache->pools; pool < cache->pools + KV_POOL_COUNT; pool++) {
        page_free(&pool->pages);
        block_tables_release(&pool->blocks);
    }
    free(cache->layers);
}
