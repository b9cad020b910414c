/* Products with AVX2. A panel is two vectors of eight rows. */
#include <immintrin.h>

#include "engine/cpu/tiles.h"

/* With 16 registers: 12 sums, two of weights and one of input. */
enum { FLOAT_TILE = 6 };
/* Eight integer sums leave room for the weights, their magnitudes and the input. */
enum { INT8_TILE = 4 };

ALWAYS_INLINE __m256i load_bytes(const uint8_t *at) {
    return _mm256_loadu_si256((const __m256i *)at);
}

/* The `index`th eight values from `at`. */
ALWAYS_INLINE __m256 load_floats(WeightType type, const uint8_t *at, size_t index) {
    if (type == WEIGHT_F32)
        return _mm256_castsi256_ps(load_bytes(at + 32 * index));
    __m128i halves = _mm_loadu_si128((const __m128i *)(at + 16 * index));
    if (type == WEIGHT_F16)
        return _mm256_cvtph_ps(halves);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

ALWAYS_INLINE void store_tile(const Product *p, size_t first, size_t tokens, __m256 sums[][2]) {
    UNROLLED
    for (size_t t = 0; t < tokens; t++) {
        _mm256_storeu_ps(p->out + (first + t) * p->out_stride, sums[t][0]);
        _mm256_storeu_ps(p->out + (first + t) * p->out_stride + 8, sums[t][1]);
    }
}

ALWAYS_INLINE void float_tile(const Product *p, WeightType type, size_t first, size_t tokens) {
    const float *inputs = (const float *)p->inputs + first * p->input_stride;
    const size_t step = type == WEIGHT_F32 ? 4 * PANEL_ROWS : 2 * PANEL_ROWS;
    __m256 sums[FLOAT_TILE][2] = {0};
    for (size_t column = 0; column < p->columns; column++) {
        const uint8_t *weights = p->panel + column * step;
        prefetch_for_decoding(weights, step, tokens);
        __m256 low = load_floats(type, weights, 0), high = load_floats(type, weights, 1);
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            __m256 input = _mm256_set1_ps(inputs[t * p->input_stride + column]);
            sums[t][0] = _mm256_fmadd_ps(low, input, sums[t][0]);
            sums[t][1] = _mm256_fmadd_ps(high, input, sums[t][1]);
        }
    }
    store_tile(p, first, tokens, sums);
}

/* The byte multiply takes one unsigned side and saturates at 16 bits. With the weight's sign moved to the
 * input, a pair is at most 2 * 128 * 127, which fits. */
ALWAYS_INLINE void dot_q8_0(const uint8_t *groups, const InputBlock *inputs, size_t stride, size_t tokens,
                            __m256i dots[][2]) {
    const __m256i ones = _mm256_set1_epi16(1);
#pragma GCC unroll 1
    for (size_t group = 0; group < 8; group++) {
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            __m256i weights = load_bytes(groups + group * PANEL_GROUP_BYTES + 32 * half);
            __m256i sizes = _mm256_abs_epi8(weights);
            UNROLLED
            for (size_t t = 0; t < tokens; t++) {
                __m256i input =
                    _mm256_sign_epi8(_mm256_set1_epi32(input_group(&inputs[t * stride], group)), weights);
                dots[t][half] = _mm256_add_epi32(dots[t][half],
                                                 _mm256_madd_epi16(_mm256_maddubs_epi16(sizes, input), ones));
            }
        }
    }
}

/* Nibbles stay unsigned. Sixteen products of at most 15 * 127 fit in 16 bits, so a block widens once. */
ALWAYS_INLINE void dot_q4_0(const uint8_t *groups, const InputBlock *inputs, size_t stride, size_t tokens,
                            __m256i dots[][2]) {
    const __m256i nibble = _mm256_set1_epi8(15);
#pragma GCC unroll 1
    for (size_t group = 0; group < 4; group++) {
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            __m256i both = load_bytes(groups + group * PANEL_GROUP_BYTES + 32 * half);
            __m256i low = _mm256_and_si256(both, nibble),
                    high = _mm256_and_si256(_mm256_srli_epi16(both, 4), nibble);
            UNROLLED
            for (size_t t = 0; t < tokens; t++) {
                const InputBlock *input = &inputs[t * stride];
                __m256i early = _mm256_maddubs_epi16(low, _mm256_set1_epi32(input_group(input, group)));
                __m256i late = _mm256_maddubs_epi16(high, _mm256_set1_epi32(input_group(input, group + 4)));
                dots[t][half] = _mm256_add_epi16(dots[t][half], _mm256_add_epi16(early, late));
            }
        }
    }
    UNROLLED
    for (size_t t = 0; t < tokens; t++) {
        __m256i offset = _mm256_slli_epi32(_mm256_set1_epi32(inputs[t * stride].sum), 3);
        dots[t][0] = _mm256_sub_epi32(_mm256_madd_epi16(dots[t][0], _mm256_set1_epi16(1)), offset);
        dots[t][1] = _mm256_sub_epi32(_mm256_madd_epi16(dots[t][1], _mm256_set1_epi16(1)), offset);
    }
}

ALWAYS_INLINE void int8_tile(const Product *p, WeightType type, size_t first, size_t tokens) {
    const InputBlock *inputs = (const InputBlock *)p->inputs + first * p->input_stride;
    const size_t step = type == WEIGHT_Q8_0 ? PANEL_Q8_0_BYTES : PANEL_Q4_0_BYTES;
    __m256 sums[INT8_TILE][2] = {0};
    for (size_t b = 0; b < p->columns / QUANT_BLOCK; b++) {
        const uint8_t *block = p->panel + b * step;
        prefetch_for_decoding(block, step, tokens);
        __m256i dots[INT8_TILE][2] = {0};
        if (type == WEIGHT_Q8_0)
            dot_q8_0(block + PANEL_SCALE_BYTES, inputs + b, p->input_stride, tokens, dots);
        else
            dot_q4_0(block + PANEL_SCALE_BYTES, inputs + b, p->input_stride, tokens, dots);
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            __m256 scales = load_floats(WEIGHT_F16, block, half);
            UNROLLED
            for (size_t t = 0; t < tokens; t++) {
                __m256 scale = _mm256_mul_ps(scales, _mm256_set1_ps(inputs[t * p->input_stride + b].scale));
                sums[t][half] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots[t][half]), scale, sums[t][half]);
            }
        }
    }
    store_tile(p, first, tokens, sums);
}

static void product_f32(const Product *p) {
    FOR_EACH_TILE(float_tile, p, WEIGHT_F32, FLOAT_TILE);
}

static void product_f16(const Product *p) {
    FOR_EACH_TILE(float_tile, p, WEIGHT_F16, FLOAT_TILE);
}

static void product_bf16(const Product *p) {
    FOR_EACH_TILE(float_tile, p, WEIGHT_BF16, FLOAT_TILE);
}

static void product_q8_0(const Product *p) {
    FOR_EACH_TILE(int8_tile, p, WEIGHT_Q8_0, INT8_TILE);
}

static void product_q4_0(const Product *p) {
    FOR_EACH_TILE(int8_tile, p, WEIGHT_Q4_0, INT8_TILE);
}

void kernels_fill_avx2_products(Kernels *kernels) {
    kernels->product[WEIGHT_F32] = product_f32;
    kernels->product[WEIGHT_F16] = product_f16;
    kernels->product[WEIGHT_BF16] = product_bf16;
    kernels->product[WEIGHT_Q8_0] = product_q8_0;
    kernels->product[WEIGHT_Q4_0] = product_q4_0;
}
