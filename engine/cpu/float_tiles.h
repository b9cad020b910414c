/* The matmul for float weights, for any vector instruction set. The including file defines FLOAT_TILE, which
 * is the number of tokens in a tile. */
#pragma once

#include "engine/cpu/lanes.h"

ALWAYS_INLINE Floats load_floats(WeightType type, const uint8_t *at) {
    if (type == WEIGHT_F32)
        return (Floats)load_words(at);
    return type == WEIGHT_F16 ? load_f16(at) : load_bf16(at);
}

ALWAYS_INLINE void float_tile(const MatmulArgs *args, WeightType type, size_t first, size_t tokens) {
    const float *inputs = (const float *)args->inputs + first * args->input_stride;
    const size_t size = type == WEIGHT_F32 ? 4 : 2;
    Floats sums[FLOAT_TILE][PARTS];
    UNROLLED
    for (size_t i = 0; i < tokens * PARTS; i++)
        sums[i / PARTS][i % PARTS] =
            args->accumulate
                ? (Floats)load_words(args->out + (first + i / PARTS) * args->out_stride + i % PARTS * LANES)
                : splat(0);
    for (size_t column = 0; column < args->columns; column++) {
        const uint8_t *at = args->panel + column * PANEL_ROWS * size;
        /* A partial tile usually means decoding, which is limited by memory bandwidth and so gains from
         * prefetching. */
        if (tokens < FLOAT_TILE)
            prefetch(at, PANEL_ROWS * size);
        Floats weights[PARTS];
        UNROLLED
        for (size_t part = 0; part < PARTS; part++, at += LANES * size)
            weights[part] = load_floats(type, at);
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            Floats input = splat(inputs[t * args->input_stride + column]);
            UNROLLED
            for (size_t part = 0; part < PARTS; part++)
                sums[t][part] = fused(weights[part], input, sums[t][part]);
        }
    }
    store_tile(args, first, tokens, sums);
}

/* A tile of one or two tokens has too few independent sums to keep the multipliers busy. So a full tile is
 * not used if it would leave only one or two tokens. */
ALWAYS_INLINE void float_matmul(const MatmulArgs *args, WeightType type) {
    size_t left = args->tokens;
    for (; left == FLOAT_TILE || left >= FLOAT_TILE + 3; left -= FLOAT_TILE)
        float_tile(args, type, args->tokens - left, FLOAT_TILE);
    for (; left >= 4; left -= 4)
        float_tile(args, type, args->tokens - left, 4);
    if (left == 3)
        float_tile(args, type, args->tokens - left, 3);
    else if (left == 2)
        float_tile(args, type, args->tokens - left, 2);
    else if (left)
        float_tile(args, type, args->tokens - left, 1);
}
