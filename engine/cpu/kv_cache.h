/* The KV cache. Each head's is a run of tiles of positions, and a tile holds panels, so that both halves of
 * attention are ordinary products: keys with a row for each position, and values with one for each dimension.
 * Q8_0 values are bytes, with a scale for each position and 32 dimensions after them. */
#pragma once

#include "common/os/page_alloc.h"
#include "engine/backend/backend.h"
#include "engine/cpu/kernels.h"

/* Enough that the softmax's work for each tile is small, while a tile's scores stay in the L1 cache. */
enum { KV_TILE = 128 };

typedef struct {
    WeightType type;
    size_t heads, head_size;
    size_t first_layer, sequences, tiles;
    size_t key_bytes, tile_bytes; /* of one tile */
    PageBlock pages;
} KvCache;

/* Release `cache` afterwards, even on failure. */
bool kv_cache_init(KvCache *cache, const ModelShape *shape, const BackendConfig *config, Error *err);
/* Stores one token's keys and values, each KV heads x head size. */
void kv_cache_store(const KvCache *cache, const Kernels *kernels, size_t layer, const BatchItem *item,
                    const float *keys, const float *values);
/* The tile that has `position`. It starts with the keys. */
uint8_t *kv_cache_tile(const KvCache *cache, size_t layer, size_t sequence, size_t head, size_t position);
/* The first `count` positions of the panel of values that starts at `dimension`. Q8_0 ones are widened into
 * `room`, which holds PANEL_ROWS x KV_TILE. */
const uint8_t *kv_cache_values(const KvCache *cache, const Kernels *kernels, const uint8_t *tile,
                               size_t dimension, size_t count, float *room);
void kv_cache_release(KvCache *cache);
