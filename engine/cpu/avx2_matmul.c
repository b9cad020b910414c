/* The matmul kernels for AVX2. The 16 rows of a panel are two vectors.
 *
 * AVX2's byte multiply (vpmaddubsw) takes unsigned weights and gives 16-bit sums, and widening those sums to
 * 32 bits takes a second multiply. To save multiplies, a whole group is summed in 16 bits and widened once.
 * The sum starts from the correction for the zero point, and may wrap around on the way, since only the final
 * result has to fit. It fits for values of up to five bits centred on zero, or six bits in a group of 16.
 * Eight-bit values are therefore multiplied as two nibbles. */
#include <immintrin.h>

#define VECTOR_BYTES 32
/* The tile sizes, in tokens. Six tokens use all 16 registers: 12 for sums, two for weights, one for the input
 * and one for a product. */
enum { FLOAT_TILE = 6, BYTE_TILE = 6, FLOAT_PANELS = 1 };

#include "engine/cpu/lanes.h"

ALWAYS_INLINE Floats load_f16(const uint8_t *at) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)at));
}

ALWAYS_INLINE Floats load_bf16(const uint8_t *at) {
    return (Floats)((Words)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)at)) << 16);
}

ALWAYS_INLINE Floats load_i8(const uint8_t *at) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)at)));
}

ALWAYS_INLINE Floats splat(float value) {
    return _mm256_set1_ps(value);
}

ALWAYS_INLINE Floats fused(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

ALWAYS_INLINE Words codebook_lookup(Words quants) {
    const long long low = (long long)IQ4_CODEBOOK_LOW, high = (long long)IQ4_CODEBOOK_HIGH;
    return (Words)_mm256_shuffle_epi8(_mm256_set_epi64x(high, low, high, low), (__m256i)quants);
}

/* A Zen 3 core reads memory about a sixth faster as four streams than as one. So while one 32 KiB region is
 * read in order, the next region is prefetched into the L2 cache from four places in turn. Larger regions
 * would waste more reads past the end of a small matrix. */
ALWAYS_INLINE void prefetch_ahead(const uint8_t *line) {
    enum { REGION = 32 << 10, STREAMS = 4 };
    size_t used = (uintptr_t)line % REGION, index = used / CACHE_LINE_BYTES;
    __builtin_prefetch(line + (REGION - used) + index % STREAMS * (REGION / STREAMS) +
                           index / STREAMS * CACHE_LINE_BYTES,
                       0, 2);
}

ALWAYS_INLINE bool is_8_bit(QuantFormat format) {
    return format.zero_point == 128;
}

/* The number that is subtracted from each value, or from the high nibble of an 8-bit value. Five-bit types
 * with mins have no zero point, but need one here so that the sums fit; scales_at corrects their mins for
 * it. */
ALWAYS_INLINE unsigned zero_point_of(QuantFormat format) {
    if (is_8_bit(format))
        return 8;
    return format.has_mins && format.high_bits ? 16 : format.zero_point;
}

/* A sweep over a block multiplies two vectors in each step. Usually they are the panel's two halves. For
 * 8-bit values they are the two nibbles of one half, so the panel takes two sweeps. */
ALWAYS_INLINE size_t sweeps_of(QuantFormat format) {
    return is_8_bit(format) ? PARTS : 1;
}

/* A block that is ready to multiply is a run of vectors: the scales, the mins, and then each sweep's steps.
 * They are read from `unpacked` if the panel was unpacked beforehand, and otherwise computed from the panel
 * at `location`. */
typedef struct {
    const __m256i *unpacked;
    BlockLocation location;
} WeightBlock;

ALWAYS_INLINE size_t scale_vectors(QuantFormat format) {
    return quant_terms(format) * (QUANT_BLOCK / format.group_size) * PARTS;
}

ALWAYS_INLINE size_t block_vectors(QuantFormat format) {
    return scale_vectors(format) + sweeps_of(format) * BLOCK_STEPS * 2;
}

ALWAYS_INLINE Floats scales_at(QuantFormat format, bool unpacked, WeightBlock block, size_t index) {
    if (unpacked)
        return (Floats)block.unpacked[index];
    size_t groups = QUANT_BLOCK / format.group_size, group = index / PARTS % groups, part = index % PARTS;
    Floats scales = load_group_scales(format, block.location, group, part, false);
    if (index < groups * PARTS)
        return scales;
    Floats mins = load_group_scales(format, block.location, group, part, true);
    return zero_point_of(format) ? fused(scales, splat((float)zero_point_of(format)), mins) : mins;
}

ALWAYS_INLINE __m256i values_at(QuantFormat format, bool unpacked, WeightBlock block, size_t sweep,
                                unsigned step, size_t operand) {
    if (unpacked)
        return block.unpacked[scale_vectors(format) + (sweep * BLOCK_STEPS + step) * 2 + operand];
    Words values = load_step(format, block.location, step, is_8_bit(format) ? sweep : operand);
    return (__m256i)(is_8_bit(format) ? values >> 4 * operand & plane_mask(4) : values);
}

/* Forces a vector into a register. Without this the compiler reloads the weights, or reorders the additions
 * and spills the sums. */
#define KEEP_IN_REGISTER(vector) __asm__ volatile("" : "+x"(vector))

ALWAYS_INLINE void sum_group(QuantFormat format, bool unpacked, WeightBlock block, size_t sweep,
                             unsigned group, const ActivationBlock *inputs, size_t stride, size_t tokens,
                             __m256i dots[][2]) {
    unsigned steps = format.group_size / 4, zero_point = zero_point_of(format);
    UNROLLED
    for (size_t t = 0; t < tokens; t++) {
        __m256i neg_sums = _mm256_set1_epi32(load_word(group_neg_sums(format, &inputs[t * stride], group)));
        dots[t][1] =
            zero_point ? _mm256_slli_epi16(neg_sums, __builtin_ctz(zero_point)) : _mm256_setzero_si256();
        dots[t][0] = is_8_bit(format) ? _mm256_setzero_si256() : dots[t][1];
    }
    UNROLLED
    for (unsigned step = group * steps; step < (group + 1) * steps; step++) {
        __m256i values[2] = {values_at(format, unpacked, block, sweep, step, 0),
                             values_at(format, unpacked, block, sweep, step, 1)};
        KEEP_IN_REGISTER(values[0]);
        KEEP_IN_REGISTER(values[1]);
        UNROLLED
        for (size_t i = 0; i < 2 * tokens; i++) {
            __m256i input = _mm256_set1_epi32(load_word(inputs[i / 2 * stride].values + 4 * step));
            dots[i / 2][i % 2] =
                _mm256_add_epi16(dots[i / 2][i % 2], _mm256_maddubs_epi16(values[i % 2], input));
            KEEP_IN_REGISTER(dots[i / 2][i % 2]);
        }
    }
}

ALWAYS_INLINE void multiply_group(QuantFormat format, bool unpacked, WeightBlock block, size_t sweep,
                                  unsigned group, const ActivationBlock *inputs, size_t stride, size_t tokens,
                                  Floats sums[][PARTS]) {
    __m256i dots[BYTE_TILE][2];
    sum_group(format, unpacked, block, sweep, group, inputs, stride, tokens, dots);
    size_t parts = PARTS / sweeps_of(format);
    UNROLLED
    for (size_t i = 0; i < tokens * parts; i++) {
        size_t t = i / parts, part = sweep + i % parts, index = group * PARTS + part;
        Ints whole = (Ints)_mm256_madd_epi16(dots[t][i % parts], _mm256_set1_epi16(1));
        if (is_8_bit(format))
            whole += (Ints)_mm256_madd_epi16(dots[t][1], _mm256_set1_epi16(16));
        Floats scales = scales_at(format, unpacked, block, index),
               mins = format.has_mins ? scales_at(format, unpacked, block, scale_vectors(format) / 2 + index)
                                      : scales;
        /* No register is left for the float sums. `volatile` makes the compiler update them in place, without
         * copies. */
        volatile Floats *sum = &sums[t][part];
        *sum = add_group(format, *sum, whole, scales, mins, &inputs[t * stride], group);
    }
}

ALWAYS_INLINE void byte_tile(const MatmulArgs *args, QuantFormat format, bool unpacked, size_t first,
                             size_t tokens) {
    const ActivationBlock *inputs = token_blocks(args, first);
    const size_t stride = args->input_stride, blocks = args->columns / QUANT_BLOCK,
                 groups = QUANT_BLOCK / format.group_size;
    const uint8_t *panel = args->panel;
    const __m256i *scratch = args->scratch;
    Floats sums[BYTE_TILE][PARTS];
    memset(sums, 0, tokens * sizeof *sums);
    for (size_t b = 0; b < blocks; b++) {
        if (!unpacked)
            prefetch_block(format, panel, b);
        WeightBlock block = {unpacked ? scratch + b * block_vectors(format) : NULL,
                             locate_block(format, panel, b)};
        UNROLLED
        for (unsigned i = 0; i < sweeps_of(format) * groups; i++) {
            multiply_group(format, unpacked, block, i / groups, i % (unsigned)groups, inputs + b, stride,
                           tokens, sums);
            /* This barrier stops the compiler from keeping one sweep's inputs for the next, which would spill
             * registers. */
            if (tokens > 2)
                __asm__ volatile("" : : "r"(sums) : "memory");
        }
    }
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        store_sums(args, first + t, sums[t], PARTS);
}

ALWAYS_INLINE void unpack(const MatmulArgs *args, QuantFormat format) {
    __m256i *out = args->scratch;
    const uint8_t *panel = args->panel;
    for (size_t b = 0, blocks = args->columns / QUANT_BLOCK; b < blocks; b++) {
        prefetch_block(format, panel, b);
        WeightBlock block = {NULL, locate_block(format, panel, b)};
        UNROLLED
        for (size_t index = 0; index < scale_vectors(format); index++)
            *out++ = (__m256i)scales_at(format, false, block, index);
        for (size_t sweep = 0; sweep < sweeps_of(format); sweep++) {
            UNROLLED
            for (unsigned i = 0; i < 2 * BLOCK_STEPS; i++)
                *out++ = values_at(format, false, block, sweep, i / 2, i % 2);
        }
    }
}

/* Unpacking a panel costs about as much as multiplying two tokens, so it is done only if there is a full tile
 * of tokens. */
ALWAYS_INLINE size_t quantised_matmul(const MatmulArgs *args, QuantFormat format) {
    size_t first = 0;
    if (args->tokens >= BYTE_TILE)
        unpack(args, format);
    for (; first + BYTE_TILE <= args->tokens; first += BYTE_TILE)
        byte_tile(args, format, true, first, BYTE_TILE);
    for (; first + 2 <= args->tokens; first += 2)
        byte_tile(args, format, false, first, 2);
    if (first < args->tokens)
        byte_tile(args, format, false, first, 1);
    return 1;
}

#include "engine/cpu/float_tiles.h"
#include "engine/cpu/matmul_table.h"

void kernels_fill_avx2_matmul(Kernels *kernels) {
    memcpy(kernels->matmul, MATMULS, sizeof MATMULS);
}
