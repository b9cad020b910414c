/* One warp's part of attention: a tile of queries against 16 positions at a time, on the tensor cores. It
 * uses an online softmax (a running maximum and sum), so no scores are stored. The keys and values go from
 * the cache straight into registers. */
#pragma once

#include "engine/cuda/products.cuh"

/* The eight quads of a warp load one slab of a value between them, a chunk each. */
enum { TILE_POSITIONS = 16, SLAB = QUADS * CHUNK };
/* The maximum before any score. It is finite, so that the difference of two maxima is never a NaN. */
#define NO_SCORE (-1e30F)

/* The positions from `first` up to, and not including, `end`. */
struct Positions {
    unsigned first, end;
};

/* A lane's part of a tile for heads of up to HEAD dimensions. The tensor cores give quad G two rows, G and
 * G + 8. They are two queries if QUERIES is 2, and otherwise the two halves of one. Scores are in units of
 * ln 2. */
template <unsigned HEAD, unsigned QUERIES> struct AttentionTile {
    enum { ROW = HEAD * QUERIES / 2, ROW_CHUNKS = ROW / (QUAD * CHUNK), ROW_OUTPUTS = ROW / CHUNK };
    uint4 queries[2][ROW_CHUNKS]; /* 0 past the head's end, which cancels a key's excess */
    Positions visible[QUERIES];
    float maximum[QUERIES], total[QUERIES];
    float outputs[ROW_OUTPUTS][4]; /* see dimension_of_output */
};

/* The dimension of its row that this lane has in outputs[index][2 * row + column]. */
DEVICE_INLINE unsigned dimension_of_output(unsigned index, unsigned column) {
    return index / CHUNK * SLAB + (2 * (threadIdx.x % QUAD) + column) * CHUNK + index % CHUNK;
}

/* For each query, a lane has the scores of the positions 2T, 2T + 1, 2T + 8 and 2T + 9, where T
 * is its place in its quad. It supplies the values of the same four. */
DEVICE_INLINE unsigned position_of_score(unsigned index) {
    return index / 2 * QUADS + 2 * (threadIdx.x % QUAD) + index % 2;
}

/* Turns one query's scores into F16 weights, and rescales what has been summed so far to match them. */
template <unsigned HEAD, unsigned QUERIES>
DEVICE_INLINE uint2 softmax_step(AttentionTile<HEAD, QUERIES> &tile, unsigned query,
                                 const float (*products)[4], unsigned first_position, float scale) {
    float scores[4], maximum = tile.maximum[query];
    UNROLLED
    for (unsigned i = 0; i < 4; i++) {
        unsigned position = first_position + position_of_score(i);
        bool visible = position >= tile.visible[query].first && position < tile.visible[query].end;
        float product = QUERIES == 2 ? products[i / 2][2 * query + i % 2]
                                     : products[i / 2][i % 2] + products[2 + i / 2][2 + i % 2];
        scores[i] = visible ? scale * product : -INFINITY;
        maximum = fmaxf(maximum, scores[i]);
    }
    maximum = warp_max<QUAD>(maximum);
    float rescale = exp2f(tile.maximum[query] - maximum);
    tile.maximum[query] = maximum;
    UNROLLED
    for (unsigned i = 0; i < 4; i++)
        scores[i] = exp2f(scores[i] - maximum);
    tile.total[query] = tile.total[query] * rescale + (scores[0] + scores[1]) + (scores[2] + scores[3]);
    UNROLLED
    for (unsigned i = 0; i < 4 * tile.ROW_OUTPUTS; i++)
        if (QUERIES == 1 || i % 4 / 2 == query)
            tile.outputs[i / 4][i % 4] *= rescale;
    return make_uint2(bits_of(__floats2half2_rn(scores[0], scores[1])),
                      bits_of(__floats2half2_rn(scores[2], scores[3])));
}

/* Returns element number `at` of two chunks, as a pair. */
DEVICE_INLINE unsigned pair_elements(uint4 first, uint4 second, unsigned at) {
    const unsigned firsts[] = {first.x, first.y, first.z, first.w},
                   seconds[] = {second.x, second.y, second.z, second.w};
    return __byte_perm(firsts[at / 2], seconds[at / 2], at % 2 ? 0x7632 : 0x5410);
}

/* Attends to the first 16 positions of `step`. `cache` points to position 0. Past the end of `step` the cache
 * may hold anything, and even a weight of 0 would keep a NaN, so the last position is read instead. No query
 * of the tile may see past that end within these 16. */
template <unsigned HEAD, unsigned QUERIES>
DEVICE_INLINE void attend_step(AttentionTile<HEAD, QUERIES> &tile, const uint16_t *cache, int padded,
                               Positions step, float scale) {
    constexpr int KEY_CHUNKS = HEAD / (QUAD * CHUNK), SLABS = HEAD / SLAB;
    int quad = (int)(threadIdx.x % WARP / QUAD), place = (int)(threadIdx.x % QUAD);
    auto load = [&](unsigned offset, int start, int dimension) {
        return *(const uint4 *)(cache + (size_t)min(step.first + offset, step.end - 1) * 2 * padded + start +
                                dimension);
    };
    uint4 keys[2][KEY_CHUNKS], values[SLABS][4];
    auto load_values = [&](int first_slab, int end_slab) {
        UNROLLED
        for (int i = 4 * first_slab; i < 4 * end_slab; i++)
            values[i / 4][i % 4] = load(position_of_score(i % 4), padded, i / 4 * SLAB + quad * CHUNK);
    };
    UNROLLED
    for (int i = 0; i < 2 * KEY_CHUNKS; i++)
        keys[i % 2][i / 2] = load(i % 2 * QUADS + quad, 0, (i / 2 * QUAD + place) * CHUNK);
    /* The values are loaded with the keys, to wait for the memory once, as far as there are registers. */
    constexpr int EARLY_SLABS = SLABS > 2 ? 1 : SLABS;
    load_values(0, EARLY_SLABS);
    issue_loads();
    /* With one query, each half of a key is multiplied by both rows, and only the matching row is used. */
    float products[4 / QUERIES][4] = {};
    UNROLLED
    for (int i = 0; i < 2 * KEY_CHUNKS; i++)
        mma_chunks(products[i / 2 / tile.ROW_CHUNKS * 2 + i % 2], tile.queries[0][i / 2 % tile.ROW_CHUNKS],
                   tile.queries[1][i / 2 % tile.ROW_CHUNKS], keys[i % 2][i / 2]);
    if (EARLY_SLABS < SLABS) {
        issue_loads();
        load_values(EARLY_SLABS, SLABS);
        issue_loads();
    }

    const uint2 none = make_uint2(0, 0), first = softmax_step(tile, 0, products, step.first, scale),
                second = QUERIES == 2 ? softmax_step(tile, QUERIES - 1, products, step.first, scale) : none;
    UNROLLED
    for (unsigned i = 0; i < HEAD / CHUNK; i++) {
        const uint4 *slab = values[i / CHUNK];
        uint2 upper = i < tile.ROW_OUTPUTS ? first : none, lower = i < tile.ROW_OUTPUTS ? second : first;
        mma_16x8x16(tile.outputs[i % tile.ROW_OUTPUTS], make_uint4(upper.x, lower.x, upper.y, lower.y),
                    make_uint2(pair_elements(slab[0], slab[1], i % CHUNK),
                               pair_elements(slab[2], slab[3], i % CHUNK)));
    }
}
