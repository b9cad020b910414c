/* The matmul for quantised weights, for instruction sets where one instruction adds four products of bytes to
 * a 32-bit lane (VNNI, and NEON's sdot). The weights are unpacked in registers, once for each tile of tokens.
 *
 * The including file defines DOT_TILE, which is the number of tokens in a tile, and the two functions that
 * are declared first. */
#pragma once

#include "engine/cpu/lanes.h"

/* Returns the value that a group's integer sums start from. */
ALWAYS_INLINE Ints dots_start(QuantFormat format, const int16_t neg_sums[2]);
/* Adds to each lane the dot product of its four weights with the four activations in `inputs`. */
ALWAYS_INLINE Ints dots_add(QuantFormat format, Ints dots, Words values, int32_t inputs);

ALWAYS_INLINE void dot_group(const MatmulArgs *args, QuantFormat format, const ActivationBlock *inputs,
                             size_t tokens, BlockLocation location, unsigned group, size_t part,
                             Floats sums[][PARTS]) {
    unsigned steps = format.group_size / 4;
    Ints dots[DOT_TILE];
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        dots[t] = dots_start(format, group_neg_sums(format, &inputs[t * args->input_stride], group));
    UNROLLED
    for (unsigned step = group * steps; step < (group + 1) * steps; step++) {
        Words values = load_step(format, location, step, part);
        UNROLLED
        for (size_t t = 0; t < tokens; t++)
            dots[t] = dots_add(format, dots[t], values,
                               load_word(inputs[t * args->input_stride].values + 4 * step));
    }
    Floats scales = load_group_scales(format, location, group, part, false),
           mins = format.has_mins ? load_group_scales(format, location, group, part, true) : scales;
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        sums[t][part] =
            add_group(format, sums[t][part], dots[t], scales, mins, &inputs[t * args->input_stride], group);
}

ALWAYS_INLINE void dot_tile(const MatmulArgs *args, QuantFormat format, size_t first, size_t tokens) {
    const ActivationBlock *inputs = (const ActivationBlock *)args->inputs + first * args->input_stride;
    const unsigned groups = QUANT_BLOCK / format.group_size;
    Floats sums[DOT_TILE][PARTS] = {0};
    for (size_t block = 0; block < args->columns / QUANT_BLOCK; block++) {
        if (tokens < DOT_TILE)
            prefetch_block(format, args->panel, block);
        UNROLLED
        for (unsigned i = 0; i < groups * PARTS; i++)
            dot_group(args, format, inputs + block, tokens, locate_block(format, args->panel, block),
                      i / PARTS, i % PARTS, sums);
    }
    store_tile(args, first, tokens, sums);
}

ALWAYS_INLINE void quantised_matmul(const MatmulArgs *args, QuantFormat format) {
    size_t first = 0;
    for (; first + DOT_TILE <= args->tokens; first += DOT_TILE)
        dot_tile(args, format, first, DOT_TILE);
    for (; first + 2 <= args->tokens; first += 2)
        dot_tile(args, format, first, 2);
    if (first < args->tokens)
        dot_tile(args, format, first, 1);
}
