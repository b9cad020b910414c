/* The KV cache on the CPU. Each head's cache is a run of tiles, and each tile holds the keys and values of
 * KV_TILE positions. They are stored as panels, so that both halves of attention are ordinary matmuls: keys
 * have a row for each position, and values have a row for each dimension.
 *
 * With Q8_0, the values are stored as plain bytes, followed by an F16 scale for each position and each 32
 * dimensions.
 *
 * The cache is paged. A block is the tiles of all the heads in a pool of layers, for KV_TILE positions. */
#pragma once

#include "common/os/page_alloc.h"
#include "engine/cpu/block_tables.h"
#include "engine/cpu/kernels.h"

/* In a model with both kinds of layer, those with a window have a pool of their own, which lets old blocks
 * go. */
typedef enum { KV_POOL_WHOLE, KV_POOL_SLIDING, KV_POOL_COUNT } KvPoolKind;

typedef struct {
    size_t heads; /* of all its layers */
    BlockTables blocks;
    PageBlock pages;
} KvPool;

typedef struct {
    KvPoolKind pool;
    size_t first_head;
} KvLayer;

typedef struct {
    WeightType type;
    size_t n_heads, head_dim;
    size_t key_bytes, tile_bytes; /* the size of one tile's keys, and of the whole tile */
    KvPool pools[KV_POOL_COUNT];
    KvLayer *layers; /* indexed by the model's layer numbers */
} KvCache;

/* Release `cache` afterwards, even on failure. */
bool kv_cache_init(KvCache *cache, const ModelShape *shape, const BackendConfig *config, Error *err);
/* Gives each item's sequence a block of its own for the item's position. Call it before storing a batch. */
void kv_cache_prepare(KvCache *cache, const Batch *batch);
/* Copies only block numbers, and no keys or values. */
void kv_cache_copy_prefix(KvCache *cache, PrefixCopy copy);
/* Stores one token's keys and values, each n_kv_heads x head_dim floats. */
void kv_cache_store(const KvCache *cache, const Kernels *kernels, size_t layer, const BatchItem *item,
                    const float *keys, const float *values);
/* Returns the tile that holds `position`. A tile starts with its keys. */
uint8_t *kv_cache_tile(const KvCache *cache, size_t layer, size_t sequence, size_t head, size_t position);
/* Returns the tile's panels of values, valid for its first `count` positions. Q8_0 values are dequantised
 * into `buffer`, which must hold head_dim x KV_TILE floats. */
const uint8_t *kv_cache_values(const KvCache *cache, const Kernels *kernels, const uint8_t *tile,
                               size_t count, float *buffer);
void kv_cache_release(KvCache *cache);
