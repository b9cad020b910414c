/* What the vector products share. Each is one function for a tile of tokens, inlined with a constant type and
 * count of tokens so that its sums stay in registers.
 *
 * A file for one instruction set defines VECTOR_BYTES, includes this, and defines what is only declared here.
 */
#pragma once

#include <string.h>

#include "engine/cpu/inline.h"
#include "engine/cpu/kernels.h"

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));

/* A panel is PARTS vectors of LANES rows. */
enum { LANES = VECTOR_BYTES / 4, PARTS = PANEL_ROWS / LANES };

/* Each loads LANES values, from any address. */
ALWAYS_INLINE Floats load_f16(const uint8_t *at);
ALWAYS_INLINE Floats load_bf16(const uint8_t *at);
ALWAYS_INLINE Floats load_i8(const uint8_t *at);
ALWAYS_INLINE Floats splat(float value);
/* a * b + c, rounded once. */
ALWAYS_INLINE Floats fused(Floats a, Floats b, Floats c);
/* Each byte's level. */
ALWAYS_INLINE Words levels_of(Words codes);

ALWAYS_INLINE Words load_words(const void *at) {
    Words words;
    memcpy(&words, at, sizeof words);
    return words;
}

ALWAYS_INLINE int32_t load_word(const void *at) {
    int32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

ALWAYS_INLINE void store_tile(const Product *p, size_t first, size_t tokens, Floats sums[][PARTS]) {
    UNROLLED
    for (size_t i = 0; i < tokens * PARTS; i++)
        memcpy(p->out + (first + i / PARTS) * p->out_stride + i % PARTS * LANES, &sums[i / PARTS][i % PARTS],
               sizeof(Floats));
}

/* A first pass over weights is bound by memory, which a core reads about a sixth faster as four streams than
 * as one. So while one window is used in order, the next comes into the L2 cache from four places in turn.
 * Larger windows waste more at the end of a small matrix. */
ALWAYS_INLINE void prefetch(const uint8_t *at, size_t bytes) {
    enum { WINDOW = 32 << 10, STREAMS = 4, LINE = 64 };
    UNROLLED
    for (size_t offset = 0; offset < bytes; offset += LINE) {
        size_t used = ((uintptr_t)at + offset) % WINDOW, line = used / LINE;
        __builtin_prefetch(at + offset + (WINDOW - used) + line % STREAMS * (WINDOW / STREAMS) +
                               line / STREAMS * LINE,
                           0, 2);
    }
}

/* Where one block of a quantised panel is. */
typedef struct {
    const uint8_t *span;
    size_t block; /* within that span */
} BlockPlace;

ALWAYS_INLINE BlockPlace place_of(Coding coding, const uint8_t *panel, size_t block) {
    size_t blocks = coding.span / QUANT_BLOCK;
    return (BlockPlace){panel + block / blocks * panel_span_bytes(coding), block % blocks};
}

ALWAYS_INLINE void prefetch_block(Coding coding, const uint8_t *panel, size_t block) {
    size_t share = panel_span_bytes(coding) / (coding.span / QUANT_BLOCK);
    prefetch(panel + block * share, share);
}

/* coding_step, for LANES rows. */
ALWAYS_INLINE Words step_values(Coding coding, BlockPlace place, unsigned step, size_t part) {
    const uint8_t *words = place.span + panel_block_at(coding, place.block) + part * VECTOR_BYTES;
    unsigned low = coding.low_bits, high = coding.high_bits;
    Words codes =
        load_words(words + step % low * PANEL_WORD_BYTES) >> plane_shift(low, step) & plane_mask(low);
    if (high) {
        Words tops = load_words(words + (low + step % high) * PANEL_WORD_BYTES);
        unsigned shift = plane_shift(high, step);
        codes |= (shift > low ? tops >> (shift - low) : tops << (low - shift)) & plane_mask(high) << low;
    }
    return coding.levelled ? levels_of(codes) : codes;
}

/* The scales of a block's `group`th group, or with `bias` its biases. */
ALWAYS_INLINE Floats group_scales(Coding coding, BlockPlace place, size_t group, size_t part, bool bias) {
    Floats scales = load_f16(place.span + (bias ? PANEL_HALF_BYTES : 0) + 2 * part * LANES);
    size_t factors = panel_factors_at(coding, place.block * (QUANT_BLOCK / coding.group) + group);
    return coding_factors(coding)
               ? scales * load_i8(place.span + factors + (bias ? PANEL_ROWS : 0) + part * LANES)
               : scales;
}

ALWAYS_INLINE const int16_t *group_debts(Coding coding, const InputBlock *input, size_t group) {
    return input->debts[coding.group == QUANT_BLOCK ? 0 : 1 + group];
}

/* Adds a group's integer products to `sum`. */
ALWAYS_INLINE Floats add_group(Coding coding, Floats sum, Ints dots, Floats scales, Floats biases,
                               const InputBlock *input, size_t group) {
    Floats scaled = __builtin_convertvector(dots, Floats) * scales;
    if (coding.biased) {
        const int16_t *debts = group_debts(coding, input, group);
        scaled = fused(
            biases, splat(coding.group == QUANT_BLOCK ? input->sum : (float)(-debts[0] - debts[1])), scaled);
    }
    return fused(scaled, splat(input->scale), sum);
}
