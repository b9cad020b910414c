/* The one form in which the kernels see every quantised type. This header is both C and CUDA.
 *
 *   weight = scale * scale factor * (value - offset) + bias * bias factor
 *
 * A span of weights shares the F16 scale and bias. A span of 256 is divided into groups with 8-bit factors of
 * their own; in a span of 32 the factors are 1. A weight's value is its code, or the level that it selects.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define CODING_INLINE __host__ __device__ static __forceinline__
#else
#define CODING_INLINE static inline __attribute__((always_inline))
#endif

/* A block is the unit of packing, and of activations. A step is four of its weights. */
enum { QUANT_BLOCK = 32, BLOCK_STEPS = 8, LONGEST_SPAN = 256, MOST_GROUPS = 16 };

typedef struct {
    unsigned low_bits, high_bits; /* of a code: 8, 4 or 2, and then 2, 1 or none */
    unsigned span, group;
    unsigned offset;
    bool biased, levelled;
} Coding;

/* NAME, name, GGUF's number for it, its bytes in a file and the place of the scale in them, and its Coding.
 */
// clang-format off
#define QUANT_TYPES(X)                                                  \
    X(Q8_0,   q8_0,    8,  34,   0,   8, 0,  32, 32, 128, false, false) \
    X(Q4_0,   q4_0,    2,  18,   0,   4, 0,  32, 32,   8, false, false) \
    X(Q4_1,   q4_1,    3,  20,   0,   4, 0,  32, 32,   0, true,  false) \
    X(Q5_0,   q5_0,    6,  22,   0,   4, 1,  32, 32,  16, false, false) \
    X(Q5_1,   q5_1,    7,  24,   0,   4, 1,  32, 32,   0, true,  false) \
    X(Q2_K,   q2_k,   10,  84,  80,   2, 0, 256, 16,   0, true,  false) \
    X(Q3_K,   q3_k,   11, 110, 108,   2, 1, 256, 16,   4, false, false) \
    X(Q4_K,   q4_k,   12, 144,   0,   4, 0, 256, 32,   0, true,  false) \
    X(Q5_K,   q5_k,   13, 176,   0,   4, 1, 256, 32,   0, true,  false) \
    X(Q6_K,   q6_k,   14, 210, 208,   4, 2, 256, 16,  32, false, false) \
    X(IQ4_NL, iq4_nl, 20,  18,   0,   4, 0,  32, 32, 128, false, true)  \
    X(IQ4_XS, iq4_xs, 23, 136,   0,   4, 0, 256, 32, 128, false, true)
// clang-format on

/* The IQ4 types' sixteen levels, plus 128, from the lowest byte up. */
#define EARLY_LEVELS 0x766A5D4F3F2D1801ULL
#define LATE_LEVELS 0xF1D9C5B5A6998D81ULL

typedef struct {
    uint16_t scale, bias;
    int8_t scale_factors[MOST_GROUPS], bias_factors[MOST_GROUPS];
    uint8_t codes[LONGEST_SPAN];
} Span;

CODING_INLINE unsigned coding_value(Coding coding, unsigned code) {
    return coding.levelled ? (unsigned)((code < 8 ? EARLY_LEVELS : LATE_LEVELS) >> 8 * (code % 8)) & 255
                           : code;
}

/* The groups of a span that have factors. */
CODING_INLINE unsigned coding_factors(Coding coding) {
    return coding.span > QUANT_BLOCK ? coding.span / coding.group : 0;
}

/* A block's codes are packed as a plane of their low bits and one of their high bits. A plane of N bits is N
 * words, and step S lies in word S % N, with a code in each byte, so that a shift and a mask give four. */
CODING_INLINE unsigned plane_shift(unsigned bits, unsigned step) {
    return bits * (step / bits);
}

CODING_INLINE uint32_t plane_mask(unsigned bits) {
    return ((1U << bits) - 1) * 0x01010101U;
}

/* The four values of a step, from a block's words. */
CODING_INLINE uint32_t coding_step(Coding coding, const uint32_t *words, unsigned step) {
    unsigned low = coding.low_bits, high = coding.high_bits;
    uint32_t codes = words[step % low] >> plane_shift(low, step) & plane_mask(low), values = 0;
    if (high)
        codes |= (words[low + step % high] >> plane_shift(high, step) & plane_mask(high)) << low;
    for (unsigned shift = 0; coding.levelled && shift < 32; shift += 8)
        values |= coding_value(coding, codes >> shift & 15) << shift;
    return coding.levelled ? values : codes;
}

/* The reverse, from the codes of all steps. `words` has room for BLOCK_STEPS. */
CODING_INLINE void coding_pack(Coding coding, const uint32_t *steps, uint32_t *words) {
    unsigned low = coding.low_bits, high = coding.high_bits;
    for (unsigned word = 0; word < BLOCK_STEPS; word++)
        words[word] = 0;
    for (unsigned step = 0; step < BLOCK_STEPS; step++) {
        words[step % low] |= (steps[step] & plane_mask(low)) << plane_shift(low, step);
        if (high)
            words[low + step % high] |= (steps[step] >> low & plane_mask(high)) << plane_shift(high, step);
    }
}
