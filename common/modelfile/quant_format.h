/* Describes every quantised type in one form, from which the kernels for all types are generated. This header
 * is compiled both as C and as CUDA.
 *
 *   weight = scale * group scale * (value - zero point) + min * group min
 *
 * A super-block is a run of weights that share an F16 scale and min (ggml's d and dmin). In the K-quants and
 * IQ4_XS it has 256 weights, divided into groups (ggml's sub-blocks) that each have an 8-bit group scale and
 * group min. In the other types it has 32 weights, and the group scale and group min are 1.
 *
 * A quant is the small unsigned integer that is stored for one weight. The weight's value is the quant
 * itself, or in the non-linear types the codebook entry that the quant selects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define QUANT_INLINE __host__ __device__ static __forceinline__
#else
#define QUANT_INLINE static inline __attribute__((always_inline))
#endif

/* The kernels work on blocks of 32 weights and 32 activations, whatever the type. A step is four consecutive
 * weights of a block, which fill one 32-bit word when unpacked to bytes. */
enum { QUANT_BLOCK = 32, BLOCK_STEPS = 8, LARGEST_SUPER_BLOCK = 256, MOST_GROUPS = 16 };

typedef struct {
    /* A quant is stored as 8, 4 or 2 low bits, and 2, 1 or 0 high bits. */
    unsigned low_bits, high_bits;
    unsigned super_block_size, group_size; /* in weights */
    unsigned zero_point;
    bool has_mins, non_linear;
} QuantFormat;

/* One row for each type. The columns are: the name in upper and in lower case, the type's number in GGUF, the
 * bytes of a super-block in a file, the offset of the scale in those bytes, and then the members of its
 * QuantFormat. */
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

/* The 16 entries of the IQ4 types' codebook, each plus 128. Entry 0 is the lowest byte of the first
 * constant. */
#define IQ4_CODEBOOK_LOW 0x766A5D4F3F2D1801ULL
#define IQ4_CODEBOOK_HIGH 0xF1D9C5B5A6998D81ULL

/* One super-block, unpacked to a byte for each quant. `scale` and `min` are F16. */
typedef struct {
    uint16_t scale, min;
    int8_t group_scales[MOST_GROUPS], group_mins[MOST_GROUPS];
    uint8_t quants[LARGEST_SUPER_BLOCK];
} SuperBlock;

QUANT_INLINE unsigned quant_value(QuantFormat format, unsigned quant) {
    return format.non_linear
               ? (unsigned)((quant < 8 ? IQ4_CODEBOOK_LOW : IQ4_CODEBOOK_HIGH) >> 8 * (quant % 8)) & 255
               : quant;
}

/* How many numbers a super-block or a group stores: a scale, and perhaps a min. */
QUANT_INLINE unsigned quant_terms(QuantFormat format) {
    return format.has_mins ? 2 : 1;
}

/* The number of groups in a super-block that have their own scale. It is 0 for super-blocks of 32. */
QUANT_INLINE unsigned quant_scaled_groups(QuantFormat format) {
    return format.super_block_size > QUANT_BLOCK ? format.super_block_size / format.group_size : 0;
}

/* In memory, the engine packs a block's quants into two bit planes: one for the low bits, and one for the
 * high bits. A plane of N bits per quant takes N words. Step S is in word S % N, with one quant in each byte,
 * so that one shift and one mask extract the step's four quants. */
QUANT_INLINE unsigned plane_shift(unsigned bits, unsigned step) {
    return bits * (step / bits);
}

QUANT_INLINE uint32_t plane_mask(unsigned bits) {
    return ((1U << bits) - 1) * 0x01010101U;
}

/* Extracts a step's four quants from `word` of a plane of `bits` bits, and moves each to bit `to` of its
 * byte. It is a macro so that it works both on one row (a uint32_t) and on several (a vector). */
#define PLANE_EXTRACT(word, bits, step, to)                                                                  \
    ((plane_shift(bits, step) > (to) ? (word) >> (plane_shift(bits, step) - (to))                            \
                                     : (word) << ((to)-plane_shift(bits, step))) &                           \
     plane_mask(bits) << (to))

/* Returns the four values of a step, one in each byte, from the words of a block's planes. */
QUANT_INLINE uint32_t quant_unpack_step(QuantFormat format, const uint32_t *words, unsigned step) {
    unsigned low = format.low_bits, high = format.high_bits;
    uint32_t quants = PLANE_EXTRACT(words[step % low], low, step, 0U), values = 0;
    if (high)
        quants |= PLANE_EXTRACT(words[low + step % high], high, step, low);
    for (unsigned shift = 0; format.non_linear && shift < 32; shift += 8)
        values |= quant_value(format, quants >> shift & 15) << shift;
    return format.non_linear ? values : quants;
}

/* Packs the quants of a block's steps into its planes. `words` has room for BLOCK_STEPS words. */
QUANT_INLINE void quant_pack_block(QuantFormat format, const uint32_t *steps, uint32_t *words) {
    for (unsigned word = 0; word < BLOCK_STEPS; word++)
        words[word] = 0;
    unsigned low = format.low_bits, high = format.high_bits;
    for (unsigned step = 0; step < BLOCK_STEPS; step++) {
        words[step % low] |= (steps[step] & plane_mask(low)) << plane_shift(low, step);
        if (high)
            words[low + step % high] |= (steps[step] >> low & plane_mask(high)) << plane_shift(high, step);
    }
}
