/* The matmul for float weights, for any vector instruction set. The including file defines FLOAT_TILE and
 * FLOAT_PANELS, which are the numbers of tokens and of panels in a tile. */
#pragma once

#include "engine/cpu/lanes.h"

enum { WIDE_TILE_LEAD_BYTES = 8192 };

ALWAYS_INLINE Floats load_floats(WeightType type, const uint8_t *at) {
    if (type == WEIGHT_F32)
        return (Floats)load_words(at);
    return type == WEIGHT_F16 ? load_f16(at) : load_bf16(at);
}

/* Few tokens mean decoding, which is limited by memory bandwidth. Each tile then prefetches its share of the
 * weights, so that memory is busy all the time. Returns that share, in bytes for each column. */
ALWAYS_INLINE size_t prefetch_share(const MatmulArgs *args, size_t column_bytes, size_t tokens) {
    return args->tokens > 2 * FLOAT_TILE ? 0 : (unsigned)(column_bytes * tokens) / (unsigned)args->tokens;
}

ALWAYS_INLINE void float_tile(const MatmulArgs *args, WeightType type, size_t panels, size_t first,
                              size_t tokens) {
    const float *inputs = (const float *)args->inputs + first * args->input_stride;
    const size_t size = type == WEIGHT_F32 ? 4 : 2, vectors = panels * PARTS,
                 column_bytes = vectors * LANES * size, share = prefetch_share(args, column_bytes, tokens);
    /* Panels that are read side by side are needed sooner than the order of their lines says. */
    const uint8_t *ahead = args->panel + (panels > 1 ? WIDE_TILE_LEAD_BYTES : 0) +
                           args->columns * prefetch_share(args, column_bytes, first);
    Floats sums[FLOAT_TILE][FLOAT_PANELS * PARTS];
    UNROLLED
    for (size_t t = 0; t < tokens; t++) {
        UNROLLED
        for (size_t i = 0; i < vectors; i++)
            sums[t][i] = args->accumulate
                             ? (Floats)load_words(args->out + (first + t) * args->out_stride + i * LANES)
                             : splat(0);
    }
    for (size_t column = 0; column < args->columns; column++, ahead += share) {
        for (size_t offset = 0; offset < share; offset += CACHE_LINE_BYTES)
            prefetch_ahead(ahead + offset);
        Floats weights[FLOAT_PANELS * PARTS];
        UNROLLED
        for (size_t i = 0; i < vectors; i++)
            weights[i] = load_floats(type, args->panel + i / PARTS * args->panel_stride +
                                               (column * PANEL_ROWS + i % PARTS * LANES) * size);
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            Floats input = splat(inputs[t * args->input_stride + column]);
            UNROLLED
            for (size_t i = 0; i < vectors; i++)
                sums[t][i] = fused(weights[i], input, sums[t][i]);
        }
    }
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        store_sums(args, first + t, sums[t], vectors);
}

/* A tile of one or two tokens has too few independent sums to keep the multipliers busy. So a full tile is
 * not used if it would leave only one or two tokens. */
ALWAYS_INLINE size_t float_panels(const MatmulArgs *args, WeightType type, size_t panels) {
    size_t left = args->tokens;
    for (; left == FLOAT_TILE || left >= FLOAT_TILE + 3; left -= FLOAT_TILE)
        float_tile(args, type, panels, args->tokens - left, FLOAT_TILE);
    for (; left >= 4; left -= 4)
        float_tile(args, type, panels, args->tokens - left, 4);
    if (left == 3)
        float_tile(args, type, panels, args->tokens - left, 3);
    else if (left == 2)
        float_tile(args, type, panels, args->tokens - left, 2);
    else if (left)
        float_tile(args, type, panels, args->tokens - left, 1);
    return panels;
}

/* A token alone reads one panel at a time, which is the order in which the weights are prefetched. */
ALWAYS_INLINE size_t float_matmul(const MatmulArgs *args, WeightType type) {
    if (FLOAT_PANELS > 1 && args->panels >= FLOAT_PANELS && args->tokens > 1)
        return float_panels(args, type, FLOAT_PANELS);
    return float_panels(args, type, 1);
}
