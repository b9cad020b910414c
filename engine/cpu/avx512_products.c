/* Products with AVX-512 and VNNI. A panel is one vector of sixteen rows. */
#include <immintrin.h>

#include "engine/cpu/tiles.h"

/* Two units with a latency of four need eight independent sums. The int8 tile also keeps eight float sums,
 * and more tokens would run out of the general registers that address their inputs. */
enum { TILE = 8 };

ALWAYS_INLINE __m512 load_floats(WeightType type, const uint8_t *at) {
    if (type == WEIGHT_F32)
        return _mm512_loadu_ps(at);
    __m256i halves = _mm256_loadu_si256((const __m256i *)at);
    if (type == WEIGHT_F16)
        return _mm512_cvtph_ps(halves);
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16));
}

ALWAYS_INLINE void store_tile(const Product *p, size_t first, size_t tokens, const __m512 sums[]) {
    UNROLLED
    for (size_t t = 0; t < tokens; t++)
        _mm512_storeu_ps(p->out + (first + t) * p->out_stride, sums[t]);
}

ALWAYS_INLINE void float_tile(const Product *p, WeightType type, size_t first, size_t tokens) {
    const float *inputs = (const float *)p->inputs + first * p->input_stride;
    const size_t step = type == WEIGHT_F32 ? 4 * PANEL_ROWS : 2 * PANEL_ROWS;
    __m512 sums[TILE] = {0};
    for (size_t column = 0; column < p->columns; column++) {
        prefetch_for_decoding(p->panel + column * step, step, tokens);
        __m512 weights = load_floats(type, p->panel + column * step);
        UNROLLED
        for (size_t t = 0; t < tokens; t++)
            sums[t] = _mm512_fmadd_ps(weights, _mm512_set1_ps(inputs[t * p->input_stride + column]), sums[t]);
    }
    store_tile(p, first, tokens, sums);
}

/* VNNI multiplies unsigned bytes by signed ones. These are weights 4 * group to 4 * group + 3 of every row,
 * plus 128 for Q8_0 and plus 8 for Q4_0. */
ALWAYS_INLINE __m512i unsigned_weights(WeightType type, const uint8_t *groups, size_t group) {
    if (type == WEIGHT_Q8_0)
        return _mm512_xor_si512(_mm512_loadu_si512(groups + group * PANEL_GROUP_BYTES),
                                _mm512_set1_epi8(-128));
    __m512i both = _mm512_loadu_si512(groups + group % 4 * PANEL_GROUP_BYTES);
    return _mm512_and_si512(group < 4 ? both : _mm512_srli_epi16(both, 4), _mm512_set1_epi8(15));
}

ALWAYS_INLINE void int8_tile(const Product *p, WeightType type, size_t first, size_t tokens) {
    const InputBlock *inputs = (const InputBlock *)p->inputs + first * p->input_stride;
    const size_t step = type == WEIGHT_Q8_0 ? PANEL_Q8_0_BYTES : PANEL_Q4_0_BYTES;
    const int32_t offset = type == WEIGHT_Q8_0 ? 128 : 8;
    __m512 sums[TILE] = {0};
    for (size_t b = 0; b < p->columns / QUANT_BLOCK; b++) {
        const uint8_t *block = p->panel + b * step;
        prefetch_for_decoding(block, step, tokens);
        __m512i dots[TILE];
        UNROLLED
        for (size_t t = 0; t < tokens; t++)
            dots[t] = _mm512_set1_epi32(-offset * inputs[t * p->input_stride + b].sum);
        UNROLLED
        for (size_t group = 0; group < 8; group++) {
            __m512i weights = unsigned_weights(type, block + PANEL_SCALE_BYTES, group);
            UNROLLED
            for (size_t t = 0; t < tokens; t++)
                dots[t] = _mm512_dpbusd_epi32(
                    dots[t], weights,
                    _mm512_set1_epi32(input_group(&inputs[t * p->input_stride + b], group)));
        }
        __m512 scales = load_floats(WEIGHT_F16, block);
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            __m512 scale = _mm512_mul_ps(scales, _mm512_set1_ps(inputs[t * p->input_stride + b].scale));
            sums[t] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots[t]), scale, sums[t]);
        }
    }
    store_tile(p, first, tokens, sums);
}

static void product_f32(const Product *p) {
    FOR_EACH_TILE(float_tile, p, WEIGHT_F32, TILE);
}

static void product_f16(const Product *p) {
    FOR_EACH_TILE(float_tile, p, WEIGHT_F16, TILE);
}

static void product_bf16(const Product *p) {
    FOR_EACH_TILE(float_tile, p, WEIGHT_BF16, TILE);
}

static void product_q8_0(const Product *p) {
    FOR_EACH_TILE(int8_tile, p, WEIGHT_Q8_0, TILE);
}

static void product_q4_0(const Product *p) {
    FOR_EACH_TILE(int8_tile, p, WEIGHT_Q4_0, TILE);
}

void kernels_fill_avx512_products(Kernels *kernels) {
    kernels->product[WEIGHT_F32] = product_f32;
    kernels->product[WEIGHT_F16] = product_f16;
    kernels->product[WEIGHT_BF16] = product_bf16;
    kernels->product[WEIGHT_Q8_0] = product_q8_0;
    kernels->product[WEIGHT_Q4_0] = product_q4_0;
}
