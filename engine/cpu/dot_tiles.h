/* The matmul for quantised weights, for instruction sets where one instruction adds four products of bytes to
 * a 32-bit lane (VNNI, and NEON's sdot). The weights are unpacked in registers, once for each tile of tokens.
 *
 * The including file defines DOT_TILE, which is the number of tokens in a tile, and the two functions that
 * are declared first. */
#pragma once

#include "engine/cpu/lanes.h"

/* Returns the value that a group's integer sums start from. */
ALWAYS_INLINE Ints dots_start(QuantFormat format, const ActivationBlock *input, size_t group);
/* Adds to each lane the dot product of its four weights with the four activations in `inputs`. */
ALWAYS_INLINE Ints dots_add(QuantFormat format, Ints dots, Words values, int32_t inputs);

ALWAYS_INLINE void dot_group(QuantFormat format, const uint8_t *panel, const ActivationBlock *const inputs[],
                             size_t tokens, size_t block, unsigned group, size_t part, Floats sums[][PARTS]) {
    BlockLocation location = locate_block(format, panel, block);
    unsigned steps = format.group_size / 4;
    Ints dots[DOT_TILE];
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        dots[t] = dots_start(format, &inputs[t][block], group);
    UNROLLED
    for (unsigned step = group * steps; step < (group + 1) * steps; step++) {
        Words values = load_step(format, location, step, part);
        UNROLLED
        for (size_t t = 0; t < tokens; t++)
            dots[t] = dots_add(format, dots[t], values, load_word(inputs[t][block].values + 4 * step));
    }
    Floats scales = load_group_scales(format, location, group, part, false),
           mins = format.has_mins ? load_group_scales(format, location, group, part, true) : scales;
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        sums[t][part] = add_group(format, sums[t][part], dots[t], scales, mins, &inputs[t][block], group);
}

ALWAYS_INLINE void dot_tile(const MatmulArgs *args, QuantFormat format, size_t first, size_t tokens) {
    const unsigned groups = QUANT_BLOCK / format.group_size;
    const ActivationBlock *inputs[DOT_TILE];
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        inputs[t] = token_blocks(args, tile_token(args, first, t));
    Floats sums[DOT_TILE][PARTS] = {0};
    for (size_t block = 0; block < args->columns / QUANT_BLOCK; block++) {
        if (!first)
            prefetch_block(format, args->panel, block);
        UNROLLED
        for (unsigned i = 0; i < groups * PARTS; i++)
            dot_group(format, args->panel, inputs, tokens, block, i / PARTS, i % PARTS, sums);
    }
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        store_sums(args, tile_token(args, first, t), sums[t], PARTS);
}

/* Multiplies the first panel. A few tokens take one tile, so that they cost little more than one token. */
ALWAYS_INLINE void dot_panel(const MatmulArgs *args, QuantFormat format) {
    for (size_t first = 0; first < args->tokens; first += DOT_TILE) {
        size_t left = args->tokens - first;
        if (left > DOT_TILE / 2)
            dot_tile(args, format, first, DOT_TILE);
        else if (left > 1)
            dot_tile(args, format, first, DOT_TILE / 2);
        else
            dot_tile(args, format, first, 1);
    }
}
