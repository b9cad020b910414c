/* The KV cache on the CPU. Each head's cache is a run of tiles, and each tile holds the keys and values of
 * KV_TILE positions. They are stored as panels, so that both halves of attention are ordinary matmuls: keys
 * have a row for each position, and values have a row for each dimension.
 *
 * With Q8_0, the values are stored as plain bytes, followed by an F16 scale for each position and each 32
 * dimensions. */
#pragma once

#include "common/os/page_alloc.h"
#include "engine/backend/backend.h"
#include "engine/cpu/kernels.h"

/* The positions in a tile. This is large enough that the softmax's overhead for each tile is small, and small
 * enough that a tile's scores stay in the L1 cache. */
enum { KV_TILE = 128 };

typedef struct {
    WeightType type;
    size_t n_heads, head_dim;
    size_t first_layer, sequences, tiles;
    size_t key_bytes, tile_bytes; /* the size of one tile's keys, and of the whole tile */
    PageBlock pages;
} KvCache;

/* Release `cache` afterwards, even on failure. */
bool kv_cache_init(KvCache *cache, const ModelShape *shape, const BackendConfig *config, Error *err);
/* Stores one token's keys and values, each n_kv_heads x head_dim floats. */
void kv_cache_store(const KvCache *cache, const Kernels *kernels, size_t layer, const BatchItem *item,
                    const float *keys, const float *values);
/* Returns the tile that holds `position`. A tile starts with its keys. */
uint8_t *kv_cache_tile(const KvCache *cache, size_t layer, size_t sequence, size_t head, size_t position);
/* Returns the panel of values for the PANEL_ROWS dimensions from `dimension`, valid for the tile's first
 * `count` positions. Q8_0 values are dequantised into `buffer`, which must hold PANEL_ROWS x KV_TILE
 * floats. */
const uint8_t *kv_cache_values(const KvCache *cache, const Kernels *kernels, const uint8_t *tile,
                               size_t dimension, size_t count, float *buffer);
void kv_cache_release(KvCache *cache);
