/* Products with AVX2. A panel is two vectors.
 *
 * Its byte multiply takes unsigned weights and gives 16-bit sums, and widening those takes the multiplier
 * again. So a whole group is summed in 16 bits and widened once. The sum starts from the offset's share and
 * may wrap on the way: only the result has to fit, which it does for values of up to five bits around zero,
 * or six in a group of 16. Values of eight bits are "wide", and go as two nibbles. */
#include <immintrin.h>

#define VECTOR_BYTES 32
/* With 16 registers: 12 sums, two of weights, one of input and one for a product. */
enum { FLOAT_TILE = 6, BYTE_TILE = 6 };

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

ALWAYS_INLINE Words levels_of(Words codes) {
    const long long early = (long long)EARLY_LEVELS, late = (long long)LATE_LEVELS;
    return (Words)_mm256_shuffle_epi8(_mm256_set_epi64x(late, early, late, early), (__m256i)codes);
}

ALWAYS_INLINE bool is_wide(Coding coding) {
    return coding.offset == 128;
}

/* What is taken off the values, or off the high nibbles of wide ones. Five bits with a bias need it too. */
ALWAYS_INLINE unsigned centre_of(Coding coding) {
    return is_wide(coding) ? 8 : coding.biased && coding.high_bits ? 16 : coding.offset;
}

/* A pass multiplies two vectors in each step: the panel's two parts, or the two nibbles of a wide part. */
ALWAYS_INLINE size_t passes_of(Coding coding) {
    return is_wide(coding) ? PARTS : 1;
}

/* A block, ready to multiply, is a run of vectors: scales, biases, and then each pass's steps. Where the
 * vectors are not `unpacked` already, they are made from the panel at `place`. */
typedef struct {
    const __m256i *unpacked;
    BlockPlace place;
} Block;

ALWAYS_INLINE size_t scale_vectors(Coding coding) {
    return (1U + coding.biased) * (QUANT_BLOCK / coding.group) * PARTS;
}

ALWAYS_INLINE size_t block_vectors(Coding coding) {
    return scale_vectors(coding) + passes_of(coding) * BLOCK_STEPS * 2;
}

ALWAYS_INLINE Floats scales_at(Coding coding, bool unpacked, Block block, size_t index) {
    if (unpacked)
        return (Floats)block.unpacked[index];
    size_t groups = QUANT_BLOCK / coding.group, group = index / PARTS % groups, part = index % PARTS;
    Floats scales = group_scales(coding, block.place, group, part, false);
    if (index < groups * PARTS)
        return scales;
    Floats biases = group_scales(coding, block.place, group, part, true);
    return centre_of(coding) ? fused(scales, splat((float)centre_of(coding)), biases) : biases;
}

ALWAYS_INLINE __m256i values_at(Coding coding, bool unpacked, Block block, size_t pass, unsigned step,
                                size_t side) {
    if (unpacked)
        return block.unpacked[scale_vectors(coding) + (pass * BLOCK_STEPS + step) * 2 + side];
    Words values = step_values(coding, block.place, step, is_wide(coding) ? pass : side);
    return (__m256i)(is_wide(coding) ? values >> 4 * side & plane_mask(4) : values);
}

/* Keeps a vector in a register. The compiler would load weights again, or reorder additions and spill them.
 */
#define SETTLE(vector) __asm__ volatile("" : "+x"(vector))

ALWAYS_INLINE void sum_group(Coding coding, bool unpacked, Block block, size_t pass, unsigned group,
                             const InputBlock *inputs, size_t stride, size_t tokens, __m256i dots[][2]) {
    unsigned steps = coding.group / 4, centre = centre_of(coding);
    UNROLLED
    for (size_t t = 0; t < tokens; t++) {
        __m256i debts = _mm256_set1_epi32(load_word(group_debts(coding, &inputs[t * stride], group)));
        dots[t][1] = centre ? _mm256_slli_epi16(debts, __builtin_ctz(centre)) : _mm256_setzero_si256();
        dots[t][0] = is_wide(coding) ? _mm256_setzero_si256() : dots[t][1];
    }
    UNROLLED
    for (unsigned step = group * steps; step < (group + 1) * steps; step++) {
        __m256i values[2] = {values_at(coding, unpacked, block, pass, step, 0),
                             values_at(coding, unpacked, block, pass, step, 1)};
        SETTLE(values[0]);
        SETTLE(values[1]);
        UNROLLED
        for (size_t i = 0; i < 2 * tokens; i++) {
            __m256i input = _mm256_set1_epi32(load_word(inputs[i / 2 * stride].values + 4 * step));
            dots[i / 2][i % 2] =
                _mm256_add_epi16(dots[i / 2][i % 2], _mm256_maddubs_epi16(values[i % 2], input));
            SETTLE(dots[i / 2][i % 2]);
        }
    }
}

ALWAYS_INLINE void multiply_group(Coding coding, bool unpacked, Block block, size_t pass, unsigned group,
                                  const InputBlock *inputs, size_t stride, size_t tokens,
                                  Floats sums[][PARTS]) {
    __m256i dots[BYTE_TILE][2];
    sum_group(coding, unpacked, block, pass, group, inputs, stride, tokens, dots);
    size_t parts = PARTS / passes_of(coding);
    UNROLLED
    for (size_t i = 0; i < tokens * parts; i++) {
        size_t t = i / parts, part = pass + i % parts, index = group * PARTS + part;
        Ints whole = (Ints)_mm256_madd_epi16(dots[t][i % parts], _mm256_set1_epi16(1));
        if (is_wide(coding))
            whole += (Ints)_mm256_madd_epi16(dots[t][1], _mm256_set1_epi16(16));
        Floats scales = scales_at(coding, unpacked, block, index),
               biases = coding.biased ? scales_at(coding, unpacked, block, scale_vectors(coding) / 2 + index)
                                      : scales;
        /* No register is left for the float sums, and this keeps the compiler from copying them about. */
        volatile Floats *sum = &sums[t][part];
        *sum = add_group(coding, *sum, whole, scales, biases, &inputs[t * stride], group);
    }
}

ALWAYS_INLINE void byte_tile(const Product *p, Coding coding, bool unpacked, size_t first, size_t tokens) {
    const InputBlock *inputs = (const InputBlock *)p->inputs + first * p->input_stride;
    const size_t stride = p->input_stride, blocks = p->columns / QUANT_BLOCK,
                 groups = QUANT_BLOCK / coding.group;
    const uint8_t *panel = p->panel;
    const __m256i *scratch = p->scratch;
    Floats sums[BYTE_TILE][PARTS];
    memset(sums, 0, tokens * sizeof *sums);
    for (size_t b = 0; b < blocks; b++) {
        if (!unpacked)
            prefetch_block(coding, panel, b);
        Block block = {unpacked ? scratch + b * block_vectors(coding) : NULL, place_of(coding, panel, b)};
        UNROLLED
        for (unsigned i = 0; i < passes_of(coding) * groups; i++) {
            multiply_group(coding, unpacked, block, i / groups, i % (unsigned)groups, inputs + b, stride,
                           tokens, sums);
            /* One pass's inputs must not be kept for the next. */
            if (tokens > 2)
                __asm__ volatile("" : : "r"(sums) : "memory");
        }
    }
    store_tile(p, first, tokens, sums);
}

ALWAYS_INLINE void unpack(const Product *p, Coding coding) {
    __m256i *out = p->scratch;
    const uint8_t *panel = p->panel;
    for (size_t b = 0, blocks = p->columns / QUANT_BLOCK; b < blocks; b++) {
        prefetch_block(coding, panel, b);
        Block block = {NULL, place_of(coding, panel, b)};
        UNROLLED
        for (size_t index = 0; index < scale_vectors(coding); index++)
            *out++ = (__m256i)scales_at(coding, false, block, index);
        for (size_t pass = 0; pass < passes_of(coding); pass++) {
            UNROLLED
            for (unsigned i = 0; i < 2 * BLOCK_STEPS; i++)
                *out++ = values_at(coding, false, block, pass, i / 2, i % 2);
        }
    }
}

/* Unpacking a panel costs about as much as two tokens, so it is only for whole tiles. */
ALWAYS_INLINE void quantised_product(const Product *p, Coding coding) {
    size_t first = 0;
    if (p->tokens >= BYTE_TILE)
        unpack(p, coding);
    for (; first + BYTE_TILE <= p->tokens; first += BYTE_TILE)
        byte_tile(p, coding, true, first, BYTE_TILE);
    for (; first + 2 <= p->tokens; first += 2)
        byte_tile(p, coding, false, first, 2);
    if (first < p->tokens)
        byte_tile(p, coding, false, first, 1);
}

#include "engine/cpu/matmul_table.h"

void kernels_fill_avx2_products(Kernels *kernels) {
    memcpy(kernels->product, PRODUCTS, sizeof PRODUCTS);
}
