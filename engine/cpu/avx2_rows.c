/* The AVX2 kernels that work on one token's row, which is all but matmul. */
#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "engine/cpu/avx2_activations.h"
#include "engine/cpu/plain_rows.h"

/* Returns a mask of the lanes i for which at + i < count. */
static inline __m256i lanes_below(size_t count, size_t at) {
    int left = count - at < 8 ? (int)(count - at) : 8;
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(left), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* Lanes past `count` read as `filler`. */
static inline __m256 load_row(const float *row, size_t count, size_t at, float filler) {
    if (at + 8 <= count)
        return _mm256_loadu_ps(row + at);
    __m256i mask = lanes_below(count, at);
    return _mm256_blendv_ps(_mm256_set1_ps(filler), _mm256_maskload_ps(row + at, mask),
                            _mm256_castsi256_ps(mask));
}

static inline void store_row(float *row, size_t count, size_t at, __m256 values) {
    if (at + 8 <= count)
        _mm256_storeu_ps(row + at, values);
    else
        _mm256_maskstore_ps(row + at, lanes_below(count, at), values);
}

static inline float sum_of(__m256 lanes) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps(lanes, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

static inline float largest_of(__m256 lanes) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps(lanes, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

/* Computes e^x as 2^n * e^r, with |r| <= ln(2) / 2. In that range, seven terms of the Taylor series are
 * accurate to 2e-7. */
static inline __m256 exponential(__m256 x) {
    x = _mm256_max_ps(_mm256_set1_ps(-87), _mm256_min_ps(_mm256_set1_ps(88), x));
    __m256i n = _mm256_cvtps_epi32(_mm256_mul_ps(x, _mm256_set1_ps((float)M_LOG2E)));
    /* ln(2) is split in two parts. The first has so few bits that its product with n is exact. */
    const float ln2_high = 0.6875F, ln2_low = (float)(M_LN2 - 0.6875);
    __m256 r = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(n), _mm256_set1_ps(ln2_high), x);
    r = _mm256_fnmadd_ps(_mm256_cvtepi32_ps(n), _mm256_set1_ps(ln2_low), r);
    static const float TERMS[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1, 1};
    __m256 series = _mm256_set1_ps(1.0F / 720);
    for (size_t i = 0; i < sizeof TERMS / sizeof *TERMS; i++)
        series = _mm256_fmadd_ps(series, r, _mm256_set1_ps(TERMS[i]));
    return _mm256_mul_ps(
        series, _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_add_epi32(n, _mm256_set1_epi32(127)), 23)));
}

static void quantize(const float *values, ActivationBlock *blocks, size_t count) {
    for (ActivationBlock *block = blocks; block < blocks + count / QUANT_BLOCK;
         block++, values += QUANT_BLOCK) {
        __m256 magnitudes = _mm256_setzero_ps();
        for (size_t i = 0; i < 4; i++)
            magnitudes = _mm256_max_ps(
                magnitudes, _mm256_andnot_ps(_mm256_set1_ps(-0.0F), _mm256_loadu_ps(values + 8 * i)));
        float largest = largest_of(magnitudes);
        __m256 inverse = _mm256_set1_ps(activation_inverse_scale(largest));
        __m256i rounded[4];
        for (size_t i = 0; i < 4; i++)
            rounded[i] = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(values + 8 * i), inverse));
        block->scale = largest / 127;
        /* The pack instructions work within each 128-bit half, so the groups of four bytes must be put back
         * in order. */
        __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(rounded[0], rounded[1]),
                                           _mm256_packs_epi32(rounded[2], rounded[3]));
        bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        activation_block_fill(block, bytes);
    }
}

static void rms_norm(const float *values, const float *weights, float *out, size_t count, float epsilon) {
    __m256 squares = _mm256_setzero_ps();
    for (size_t at = 0; at < count; at += 8) {
        __m256 x = load_row(values, count, at, 0);
        squares = _mm256_fmadd_ps(x, x, squares);
    }
    __m256 scale = _mm256_set1_ps(1 / sqrtf(sum_of(squares) / (float)count + epsilon));
    for (size_t at = 0; at < count; at += 8)
        store_row(out, count, at,
                  _mm256_mul_ps(_mm256_mul_ps(load_row(values, count, at, 0), scale),
                                load_row(weights, count, at, 0)));
}

static float online_softmax(float *values, size_t count, float scale, float *largest) {
    __m256 top = _mm256_set1_ps(*largest), total = _mm256_setzero_ps();
    for (size_t at = 0; at < count; at += 8)
        top = _mm256_max_ps(top, load_row(values, count, at, -INFINITY));
    *largest = largest_of(top);
    top = _mm256_set1_ps(*largest);
    for (size_t at = 0; at < count; at += 8) {
        __m256 x =
            _mm256_mul_ps(_mm256_sub_ps(load_row(values, count, at, -INFINITY), top), _mm256_set1_ps(scale));
        __m256 weight =
            _mm256_andnot_ps(_mm256_cmp_ps(x, _mm256_set1_ps(SOFTMAX_FLOOR), _CMP_LT_OQ), exponential(x));
        total = _mm256_add_ps(total, weight);
        store_row(values, count, at, weight);
    }
    return sum_of(total);
}

static void to_f16(const float *values, uint16_t *halves, size_t count) {
    for (size_t at = 0; at < count; at += 8) {
        __m256 x = _mm256_max_ps(load_row(values, count, at, 0), _mm256_set1_ps(-LARGEST_F16));
        __m128i converted =
            _mm256_cvtps_ph(_mm256_min_ps(x, _mm256_set1_ps(LARGEST_F16)), _MM_FROUND_TO_NEAREST_INT);
        if (at + 8 <= count)
            _mm_storeu_si128((__m128i *)(halves + at), converted);
        else
            memcpy(halves + at, &converted, (count - at) * sizeof *halves);
    }
}

static void dequantize(const int8_t *bytes, const uint16_t *scales, float *panel, size_t columns) {
    for (size_t column = 0; column < columns; column++) {
        __m256 scale = _mm256_cvtph_ps(_mm_set1_epi16((short)scales[column]));
        for (size_t part = 0; part < PANEL_ROWS / 8; part++, bytes += 8, panel += 8)
            _mm256_storeu_ps(panel, _mm256_mul_ps(scale, _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(
                                                             _mm_loadl_epi64((const __m128i *)bytes)))));
    }
}

static void swiglu(float *gate, const float *up, size_t count) {
    for (size_t at = 0; at < count; at += 8) {
        __m256 x = load_row(gate, count, at, 0);
        __m256 divisor = _mm256_add_ps(_mm256_set1_ps(1), exponential(_mm256_sub_ps(_mm256_setzero_ps(), x)));
        store_row(gate, count, at, _mm256_mul_ps(_mm256_div_ps(x, divisor), load_row(up, count, at, 0)));
    }
}

static void geglu(float *gate, const float *up, size_t count) {
    for (size_t at = 0; at < count; at += 8) {
        __m256 x = load_row(gate, count, at, 0);
        __m256 slope = _mm256_sub_ps(_mm256_set1_ps(-GELU_LINEAR),
                                     _mm256_mul_ps(_mm256_set1_ps(GELU_CUBIC), _mm256_mul_ps(x, x)));
        __m256 divisor = _mm256_add_ps(_mm256_set1_ps(1), exponential(_mm256_mul_ps(x, slope)));
        store_row(gate, count, at, _mm256_mul_ps(_mm256_div_ps(x, divisor), load_row(up, count, at, 0)));
    }
}

void kernels_fill_avx2_rows(Kernels *kernels) {
    fill_plain_rows(kernels);
    kernels->quantize = quantize;
    kernels->rms_norm = rms_norm;
    kernels->online_softmax = online_softmax;
    kernels->to_f16 = to_f16;
    kernels->dequantize = dequantize;
    kernels->swiglu = swiglu;
    kernels->geglu = geglu;
}
