/* Products with quantised weights, where one instruction adds four products of bytes to a 32-bit lane.
 * Weights are unpacked in registers, once for a tile. The including file defines DOT_TILE, in tokens, and
 * these: */
#pragma once

#include "engine/cpu/lanes.h"

ALWAYS_INLINE Ints dots_start(Coding coding, const int16_t debts[2]);
/* `inputs` is four activations. */
ALWAYS_INLINE Ints dots_add(Coding coding, Ints dots, Words values, int32_t inputs);

ALWAYS_INLINE void dot_group(const Product *p, Coding coding, const InputBlock *inputs, size_t tokens,
                             BlockPlace place, unsigned group, size_t part, Floats sums[][PARTS]) {
    unsigned steps = coding.group / 4;
    Ints dots[DOT_TILE];
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        dots[t] = dots_start(coding, group_debts(coding, &inputs[t * p->input_stride], group));
    UNROLLED
    for (unsigned step = group * steps; step < (group + 1) * steps; step++) {
        Words values = step_values(coding, place, step, part);
        UNROLLED
        for (size_t t = 0; t < tokens; t++)
            dots[t] =
                dots_add(coding, dots[t], values, load_word(inputs[t * p->input_stride].values + 4 * step));
    }
    Floats scales = group_scales(coding, place, group, part, false),
           biases = coding.biased ? group_scales(coding, place, group, part, true) : scales;
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        sums[t][part] =
            add_group(coding, sums[t][part], dots[t], scales, biases, &inputs[t * p->input_stride], group);
}

ALWAYS_INLINE void dot_tile(const Product *p, Coding coding, size_t first, size_t tokens) {
    const InputBlock *inputs = (const InputBlock *)p->inputs + first * p->input_stride;
    const unsigned groups = QUANT_BLOCK / coding.group;
    Floats sums[DOT_TILE][PARTS] = {0};
    for (size_t block = 0; block < p->columns / QUANT_BLOCK; block++) {
        if (tokens < DOT_TILE)
            prefetch_block(coding, p->panel, block);
        UNROLLED
        for (unsigned i = 0; i < groups * PARTS; i++)
            dot_group(p, coding, inputs + block, tokens, place_of(coding, p->panel, block), i / PARTS,
                      i % PARTS, sums);
    }
    store_tile(p, first, tokens, sums);
}

ALWAYS_INLINE void quantised_product(const Product *p, Coding coding) {
    size_t first = 0;
    for (; first + DOT_TILE <= p->tokens; first += DOT_TILE)
        dot_tile(p, coding, first, DOT_TILE);
    for (; first + 2 <= p->tokens; first += 2)
        dot_tile(p, coding, first, 2);
    if (first < p->tokens)
        dot_tile(p, coding, first, 1);
}
