/* The KV cache's tables of blocks, the layout of its tiles, and the encoding of keys and values into them. */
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

bool kv_cache_init(KvCache *cache, const ModelShape *shape, const BackendConfig *config, Error *err) {
    *cache = (KvCache){.n_heads = shape->n_kv_heads,
                       .head_dim = shape->head_dim,
                       .first_layer = config->layers.first,
                       .layers = config->layers.end - config->layers.first,
                       .table_size = divide_up(config->context, KV_TILE)};
    if (!backend_kv_type(config, &cache->type, err))
        return false;
    if (cache->type == WEIGHT_Q8_0 && shape->head_dim % QUANT_BLOCK)
        return FAIL(err, "a Q8_0 KV cache needs heads that are a multiple of 32 long, not %zu",
                    shape->head_dim);
    cache->key_bytes = KV_TILE / PANEL_ROWS * panel_bytes(cache->type, shape->head_dim);
    cache->tile_bytes = scales_offset(cache, cache->type == WEIGHT_Q8_0 ? shape->head_dim : 0);
    cache->block_count = config->sequences * cache->table_size;
    size_t bytes = cache->layers * cache->n_heads * cache->block_count * cache->tile_bytes;
    bool reserved =
        config->sequences > 1
            ? page_alloc_sparse(&cache->pages, bytes, "the KV cache (fewer slots need less)", err)
            : page_alloc(&cache->pages, bytes, "the KV cache (a smaller context needs less)", err);
    if (!reserved)
        return false;
    cache->tables = xcalloc(cache->block_count, sizeof *cache->tables);
    cache->table_lengths = xcalloc(config->sequences, sizeof *cache->table_lengths);
    cache->references = xcalloc(cache->block_count, sizeof *cache->references);
    cache->released = xcalloc(cache->block_count, sizeof *cache->released);
    return true;
}

static uint32_t *table_of(const KvCache *cache, size_t sequence) {
    return cache->tables + sequence * cache->table_size;
}

/* `head` counts through the heads of all layers. One head's tiles lie together, as attention reads them. */
static uint8_t *tile_of(const KvCache *cache, size_t head, uint32_t block) {
    return (uint8_t *)cache->pages.data + (head * cache->block_count + block) * cache->tile_bytes;
}

uint8_t *kv_cache_tile(const KvCache *cache, size_t layer, size_t sequence, size_t head, size_t position) {
    return tile_of(cache, (layer - cache->first_layer) * cache->n_heads + head,
                   table_of(cache, sequence)[position / KV_TILE]);
}

/* This cannot run out, because there is a block for every entry of every table. */
static uint32_t take_block(KvCache *cache) {
    uint32_t block = cache->released_count ? cache->released[--cache->released_count] : cache->first_unused++;
    cache->references[block] = 1;
    return block;
}

static void release_block(KvCache *cache, uint32_t block) {
    cache->references[block]--;
    if (!cache->references[block])
        cache->released[cache->released_count++] = block;
}

void kv_cache_prepare(KvCache *cache, const Batch *batch) {
    for (const BatchItem *item = batch->items; item < batch->items + batch->count; item++) {
        uint32_t *table = table_of(cache, item->sequence), *length = &cache->table_lengths[item->sequence];
        size_t entry = item->position / KV_TILE;
        while (*length <= entry)
            table[(*length)++] = take_block(cache);
        uint32_t shared = table[entry];
        if (cache->references[shared] == 1)
            continue;
        release_block(cache, shared);
        table[entry] = take_block(cache);
        if (item->position % KV_TILE == 0)
            continue;
        for (size_t head = 0; head < cache->layers * cache->n_heads; head++)
            memcpy(tile_of(cache, head, table[entry]), tile_of(cache, head, shared), cache->tile_bytes);
    }
}

void kv_cache_copy_prefix(KvCache *cache, PrefixCopy copy) {
    const uint32_t *from = table_of(cache, copy.from);
    uint32_t *to = table_of(cache, copy.to), *length = &cache->table_lengths[copy.to];
    while (*length)
        release_block(cache, to[--*length]);
    *length = (uint32_t)MIN(divide_up(copy.count, KV_TILE), cache->table_lengths[copy.from]);
    for (size_t entry = 0; entry < *length; entry++) {
        to[entry] = from[entry];
        cache->references[to[entry]]++;
    }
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
    page_free(&cache->pages);
    free(cache->tables);
    free(cache->table_lengths);
    free(cache->references);
    free(cache->released);
}
