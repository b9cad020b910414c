/* The matmul for quantised weights and many tokens, where a panel is one vector and there are 32 registers.
 * Two panels are unpacked once, to a byte for each weight and F32 scales, and all the tokens then run over
 * that copy. Each load of activations serves both panels, so the multipliers set the pace, and not the loads.
 *
 * The arithmetic is that of dot_tiles.h, so the results have the same bits. */
#pragma once

#include "engine/cpu/dot_tiles.h"

/* 6 tokens by 2 panels take 12 registers for integer sums, and 12 for float sums. */
enum { UNPACKED_PANELS = 2, UNPACKED_TILE = 6 };

/* Every type with a zero point is moved to one of 128. Four kernels then serve all the types. */
ALWAYS_INLINE QuantFormat unpacked_format(unsigned group_size, bool has_mins) {
    return (QuantFormat){.group_size = group_size, .zero_point = has_mins ? 0 : 128, .has_mins = has_mins};
}

/* For each group of each block in turn, the copy holds the steps, the scales and any mins. Each of those is a
 * vector for each panel. */
ALWAYS_INLINE void unpack_panels(const MatmulArgs *args, QuantFormat format) {
    const uint32_t shift = unpacked_format(format.group_size, format.has_mins).zero_point - format.zero_point;
    const unsigned steps = format.group_size / 4, groups = QUANT_BLOCK / format.group_size;
    Words *out = args->scratch;
    for (size_t block = 0; block < args->columns / QUANT_BLOCK; block++) {
        UNROLLED
        for (unsigned group = 0; group < groups; group++) {
            UNROLLED
            for (size_t panel = 0; panel < UNPACKED_PANELS; panel++) {
                BlockLocation location =
                    locate_block(format, args->panel + panel * args->panel_stride, block);
                UNROLLED
                for (unsigned step = 0; step < steps; step++)
                    out[step * UNPACKED_PANELS + panel] =
                        load_step(format, location, group * steps + step, 0) + shift * 0x01010101U;
                UNROLLED
                for (unsigned term = 0; term < quant_terms(format); term++)
                    out[(steps + term) * UNPACKED_PANELS + panel] =
                        (Words)load_group_scales(format, location, group, 0, term);
            }
            out += (steps + quant_terms(format)) * UNPACKED_PANELS;
        }
    }
}

/* Returns the weights of the next group. */
ALWAYS_INLINE const Words *unpacked_group(QuantFormat format, const Words *weights,
                                          const ActivationBlock *const inputs[], size_t tokens, size_t block,
                                          unsigned group, Floats sums[][UNPACKED_PANELS]) {
    const unsigned steps = format.group_size / 4;
    Ints dots[UNPACKED_TILE][UNPACKED_PANELS];
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        dots[t][0] = dots[t][1] = dots_start(format, &inputs[t][block], group);
    UNROLLED
    for (unsigned step = group * steps; step < (group + 1) * steps; step++, weights += UNPACKED_PANELS) {
        UNROLLED
        for (size_t i = 0; i < tokens * UNPACKED_PANELS; i++) {
            size_t t = i / UNPACKED_PANELS, panel = i % UNPACKED_PANELS;
            dots[t][panel] = dots_add(format, dots[t][panel], weights[panel],
                                      load_word(inputs[t][block].values + 4 * step));
        }
    }
    const Words *mins = weights + (format.has_mins ? UNPACKED_PANELS : 0);
    UNROLLED
    for (size_t i = 0; i < tokens * UNPACKED_PANELS; i++) {
        size_t t = i / UNPACKED_PANELS, panel = i % UNPACKED_PANELS;
        sums[t][panel] = add_group(format, sums[t][panel], dots[t][panel], (Floats)weights[panel],
                                   (Floats)mins[panel], &inputs[t][block], group);
    }
    return mins + UNPACKED_PANELS;
}

/* The two panels that follow in memory are usually next. They are prefetched a little with each block, so
 * that unpacking them does not wait for memory. */
typedef struct {
    const uint8_t *at, *end;
    size_t block_lines;
} ReadAhead;

ALWAYS_INLINE void unpacked_tile(const MatmulArgs *args, QuantFormat format, size_t first, size_t tokens,
                                 ReadAhead *ahead) {
    const ActivationBlock *inputs[UNPACKED_TILE];
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        inputs[t] = token_blocks(args, tile_token(args, first, t));
    const unsigned groups = QUANT_BLOCK / format.group_size;
    const Words *weights = args->scratch;
    Floats sums[UNPACKED_TILE][UNPACKED_PANELS] = {0};
    for (size_t block = 0, lines = ahead->at < ahead->end ? ahead->block_lines : 0;
         block < args->columns / QUANT_BLOCK; block++) {
        for (size_t line = 0; line < lines; line++, ahead->at += CACHE_LINE_BYTES)
            __builtin_prefetch(ahead->at, 0, 2);
        UNROLLED
        for (unsigned group = 0; group < groups; group++)
            weights = unpacked_group(format, weights, inputs, tokens, block, group, sums);
    }
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        store_sums(args, tile_token(args, first, t), sums[t], UNPACKED_PANELS);
}

ALWAYS_INLINE void unpacked_tiles(const MatmulArgs *args, QuantFormat format) {
    size_t bytes = UNPACKED_PANELS * args->panel_stride,
           blocks = args->tokens / UNPACKED_TILE * (args->columns / QUANT_BLOCK) + 1;
    ReadAhead ahead = {args->panel + bytes, args->panel + 2 * bytes, bytes / CACHE_LINE_BYTES / blocks + 1};
    for (size_t first = 0; first < args->tokens; first += UNPACKED_TILE) {
        size_t left = args->tokens - first;
        if (left > 4)
            unpacked_tile(args, format, first, UNPACKED_TILE, &ahead);
        else if (left > 2)
            unpacked_tile(args, format, first, 4, &ahead);
        else
            unpacked_tile(args, format, first, 2, &ahead);
    }
}

__attribute__((noinline)) static void run_unpacked(const MatmulArgs *args, unsigned group_size,
                                                   bool has_mins) {
    if (group_size == QUANT_BLOCK && has_mins)
        unpacked_tiles(args, unpacked_format(QUANT_BLOCK, true));
    else if (group_size == QUANT_BLOCK)
        unpacked_tiles(args, unpacked_format(QUANT_BLOCK, false));
    else if (has_mins)
        unpacked_tiles(args, unpacked_format(QUANT_BLOCK / 2, true));
    else
        unpacked_tiles(args, unpacked_format(QUANT_BLOCK / 2, false));
}

/* Multiplies the first UNPACKED_PANELS panels, by at least UNPACKED_TILE tokens. */
ALWAYS_INLINE void multiply_unpacked(const MatmulArgs *args, QuantFormat format) {
    unpack_panels(args, format);
    run_unpacked(args, format.group_size, format.has_mins);
}
