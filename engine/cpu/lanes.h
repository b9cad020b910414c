/* The helpers that all vector matmul kernels share. Each vector lane handles one row of a panel. A kernel is
 * one function for a tile of tokens; it is inlined with a constant weight type and token count, so that its
 * sums stay in registers.
 *
 * The file for an instruction set defines VECTOR_BYTES, includes this header, and then defines the functions
 * that are only declared here. */
#pragma once

#include <string.h>

#include "engine/cpu/cache_line.h"
#include "engine/cpu/inline.h"
#include "engine/cpu/kernels.h"

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));

/* The rows of a panel are split into PARTS vectors of LANES rows each. */
enum { LANES = VECTOR_BYTES / 4, PARTS = PANEL_ROWS / LANES };

/* Each loads LANES values, from any address. */
ALWAYS_INLINE Floats load_f16(const uint8_t *at);
ALWAYS_INLINE Floats load_bf16(const uint8_t *at);
ALWAYS_INLINE Floats load_i8(const uint8_t *at);
ALWAYS_INLINE Floats splat(float value);
/* a * b + c, rounded once. */
ALWAYS_INLINE Floats fused(Floats a, Floats b, Floats c);
/* Replaces each byte, which is a 4-bit quant, by its entry in the IQ4 codebook. */
ALWAYS_INLINE Words codebook_lookup(Words quants);

/* The first read of the weights is limited by memory. This is called for each line in order, and prefetches a
 * later one. */
ALWAYS_INLINE void prefetch_ahead(const uint8_t *line);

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

/* A tile may be larger than the tokens that are left. It then computes the last token more than once. */
ALWAYS_INLINE size_t tile_token(const MatmulArgs *args, size_t first, size_t index) {
    return first + index < args->tokens ? first + index : args->tokens - 1;
}

ALWAYS_INLINE const ActivationBlock *token_blocks(const MatmulArgs *args, size_t token) {
    return (const ActivationBlock *)args->inputs + token * args->input_stride;
}

ALWAYS_INLINE void store_sums(const MatmulArgs *args, size_t token, const Floats *sums, size_t vectors) {
    UNROLLED
    for (size_t i = 0; i < vectors; i++)
        memcpy(args->out + token * args->out_stride + i * LANES, &sums[i], sizeof *sums);
}

/* Prefetches as many bytes as are about to be read at `at`, from further on. */
ALWAYS_INLINE void prefetch(const uint8_t *at, size_t bytes) {
    UNROLLED
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
        prefetch_ahead(at + offset);
}

/* Where one block of a quantised panel is. */
typedef struct {
    const uint8_t *super_block;
    size_t block; /* the block's index within that super-block */
} BlockLocation;

ALWAYS_INLINE BlockLocation locate_block(QuantFormat format, const uint8_t *panel, size_t block) {
    size_t blocks = format.super_block_size / QUANT_BLOCK;
    return (BlockLocation){panel + block / blocks * panel_super_block_bytes(format), block % blocks};
}

ALWAYS_INLINE void prefetch_block(QuantFormat format, const uint8_t *panel, size_t block) {
    size_t block_bytes = panel_super_block_bytes(format) / (format.super_block_size / QUANT_BLOCK);
    prefetch(panel + block * block_bytes, block_bytes);
}

/* Like quant_unpack_step, for the LANES rows of one part of a panel. */
ALWAYS_INLINE Words load_step(QuantFormat format, BlockLocation location, unsigned step, size_t part) {
    const uint8_t *words =
        location.super_block + panel_block_offset(format, location.block) + part * VECTOR_BYTES;
    unsigned low = format.low_bits, high = format.high_bits;
    Words low_plane = load_words(words + step % low * PANEL_WORD_BYTES);
    Words quants = PLANE_EXTRACT(low_plane, low, step, 0U);
    if (high) {
        Words high_plane = load_words(words + (low + step % high) * PANEL_WORD_BYTES);
        quants |= PLANE_EXTRACT(high_plane, high, step, low);
    }
    return format.non_linear ? codebook_lookup(quants) : quants;
}

/* Loads the effective scales of one group of a block, or its effective mins if `want_mins` is set. Each is
 * the super-block's value times the group's. */
ALWAYS_INLINE Floats load_group_scales(QuantFormat format, BlockLocation location, size_t group, size_t part,
                                       bool want_mins) {
    Floats scales = load_f16(location.super_block + (want_mins ? PANEL_F16_BYTES : 0) + 2 * part * LANES);
    size_t factors =
        panel_group_scales_offset(format, location.block * (QUANT_BLOCK / format.group_size) + group);
    return quant_scaled_groups(format) ? scales * load_i8(location.super_block + factors +
                                                          (want_mins ? PANEL_ROWS : 0) + part * LANES)
                                       : scales;
}

ALWAYS_INLINE const int16_t *group_neg_sums(QuantFormat format, const ActivationBlock *input, size_t group) {
    return input->neg_sums[format.group_size == QUANT_BLOCK ? 0 : 1 + group];
}

/* Scales a group's integer dot products, adds the term for the mins, and returns `sum` plus the result. */
ALWAYS_INLINE Floats add_group(QuantFormat format, Floats sum, Ints dots, Floats scales, Floats mins,
                               const ActivationBlock *input, size_t group) {
    Floats scaled = __builtin_convertvector(dots, Floats) * scales;
    if (format.has_mins) {
        const int16_t *neg_sums = group_neg_sums(format, input, group);
        scaled = fused(
            mins, splat(format.group_size == QUANT_BLOCK ? input->sum : (float)(-neg_sums[0] - neg_sums[1])),
            scaled);
    }
    return fused(scaled, splat(input->scale), sum);
}
