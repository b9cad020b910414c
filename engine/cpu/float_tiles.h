/* Products with float weights, in any instruction set. The including file defines FLOAT_TILE, in tokens. */
#pragma once

#include "engine/cpu/lanes.h"

ALWAYS_INLINE void float_tile(const Product *p, WeightType type, size_t first, size_t tokens) {
    const float *inputs = (const float *)p->inputs + first * p->input_stride;
    const size_t size = type == WEIGHT_F32 ? 4 : 2;
    Floats sums[FLOAT_TILE][PARTS];
    UNROLLED
    for (size_t i = 0; i < tokens * PARTS; i++)
        sums[i / PARTS][i % PARTS] =
            p->adds ? (Floats)load_words(p->out + (first + i / PARTS) * p->out_stride + i % PARTS * LANES)
                    : splat(0);
    for (size_t column = 0; column < p->columns; column++) {
        const uint8_t *at = p->panel + column * PANEL_ROWS * size;
        /* Only decoding leaves tiles that are not full. */
        if (tokens < FLOAT_TILE)
            prefetch(at, PANEL_ROWS * size);
        Floats weights[PARTS];
        UNROLLED
        for (size_t part = 0; part < PARTS; part++, at += LANES * size)
            weights[part] = type == WEIGHT_F32   ? (Floats)load_words(at)
                            : type == WEIGHT_F16 ? load_f16(at)
                                                 : load_bf16(at);
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            Floats input = splat(inputs[t * p->input_stride + column]);
            UNROLLED
            for (size_t part = 0; part < PARTS; part++)
                sums[t][part] = fused(weights[part], input, sums[t][part]);
        }
    }
    store_tile(p, first, tokens, sums);
}

/* A tile of one or two waits on its own sums, so a full tile gives up tokens rather than leave so few. */
ALWAYS_INLINE void float_product(const Product *p, WeightType type) {
    size_t left = p->tokens;
    for (; left == FLOAT_TILE || left >= FLOAT_TILE + 3; left -= FLOAT_TILE)
        float_tile(p, type, p->tokens - left, FLOAT_TILE);
    for (; left >= 4; left -= 4)
        float_tile(p, type, p->tokens - left, 4);
    if (left == 3)
        float_tile(p, type, p->tokens - left, 3);
    else if (left == 2)
        float_tile(p, type, p->tokens - left, 2);
    else if (left)
        float_tile(p, type, p->tokens - left, 1);
}

static void product_f32(const Product *p) {
    float_product(p, WEIGHT_F32);
}

static void product_f16(const Product *p) {
    float_product(p, WEIGHT_F16);
}

static void product_bf16(const Product *p) {
    float_product(p, WEIGHT_BF16);
}
