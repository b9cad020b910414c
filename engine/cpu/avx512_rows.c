/* The AVX-512 kernels that work on one token's row. Those that take little of the time are left to AVX2. */
#include <immintrin.h>
#include <math.h>

#include "engine/cpu/avx2_activations.h"
#include "engine/cpu/plain_rows.h"

/* Returns a mask of the lanes i for which at + i < count. */
static inline __mmask16 lanes_below(size_t count, size_t at) {
    return (__mmask16)(count - at < 16 ? (1U << (count - at)) - 1 : 0xFFFF);
}

/* Computes e^x as 2^n * 2^r, with |r| <= 1/2. The terms are those of the Taylor series of 2^r. `x` must be
 * finite. */
static inline __m512 exponential(__m512 x) {
    const float log2e_high = (float)M_LOG2E, log2e_low = (float)(M_LOG2E - (double)(float)M_LOG2E);
    __m512 n = _mm512_roundscale_ps(x * log2e_high, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    __m512 r =
        _mm512_fmadd_ps(x, _mm512_set1_ps(log2e_low), _mm512_fmsub_ps(x, _mm512_set1_ps(log2e_high), n));
    static const float TERMS[] = {1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1};
    __m512 series = _mm512_set1_ps(1.5403530e-4F);
    for (size_t i = 0; i < sizeof TERMS / sizeof *TERMS; i++)
        series = _mm512_fmadd_ps(series, r, _mm512_set1_ps(TERMS[i]));
    return _mm512_scalef_ps(series, n);
}

static void quantize(const float *values, ActivationBlock *blocks, size_t count) {
    for (ActivationBlock *block = blocks; block < blocks + count / QUANT_BLOCK;
         block++, values += QUANT_BLOCK) {
        __m512 low = _mm512_loadu_ps(values), high = _mm512_loadu_ps(values + 16);
        float largest = _mm512_reduce_max_ps(_mm512_max_ps(_mm512_abs_ps(low), _mm512_abs_ps(high))),
              inverse = activation_inverse_scale(largest);
        block->scale = largest / 127;
        activation_block_fill(block,
                              _mm256_set_m128i(_mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(high * inverse)),
                                               _mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(low * inverse))));
    }
}

static void rms_norm(const float *values, const float *weights, float *out, size_t count, float epsilon) {
    __m512 squares = _mm512_setzero_ps();
    for (size_t at = 0; at < count; at += 16) {
        __m512 x = _mm512_maskz_loadu_ps(lanes_below(count, at), values + at);
        squares += x * x;
    }
    float scale = 1 / sqrtf(_mm512_reduce_add_ps(squares) / (float)count + epsilon);
    for (size_t at = 0; at < count; at += 16) {
        __mmask16 lanes = lanes_below(count, at);
        _mm512_mask_storeu_ps(out + at, lanes,
                              _mm512_maskz_loadu_ps(lanes, values + at) * scale *
                                  _mm512_maskz_loadu_ps(lanes, weights + at));
    }
}

static float online_softmax(float *values, size_t count, float scale, float *largest) {
    __m512 top = _mm512_set1_ps(*largest), total = _mm512_setzero_ps();
    for (size_t at = 0; at < count; at += 16)
        top = _mm512_mask_max_ps(top, lanes_below(count, at), top,
                                 _mm512_maskz_loadu_ps(lanes_below(count, at), values + at));
    *largest = _mm512_reduce_max_ps(top);
    top = _mm512_set1_ps(*largest);
    for (size_t at = 0; at < count; at += 16) {
        __mmask16 lanes = lanes_below(count, at);
        __m512 x = (_mm512_maskz_loadu_ps(lanes, values + at) - top) * scale;
        __mmask16 kept = _mm512_mask_cmp_ps_mask(lanes, x, _mm512_set1_ps(SOFTMAX_FLOOR), _CMP_NLT_UQ);
        __m512 weight = _mm512_maskz_mov_ps(kept, exponential(_mm512_maskz_mov_ps(kept, x)));
        total += weight;
        _mm512_mask_storeu_ps(values + at, lanes, weight);
    }
    return _mm512_reduce_add_ps(total);
}

static void swiglu(float *gate, const float *up, size_t count) {
    for (size_t at = 0; at < count; at += 16) {
        __mmask16 lanes = lanes_below(count, at);
        __m512 x = _mm512_maskz_loadu_ps(lanes, gate + at);
        __m512 power = _mm512_max_ps(_mm512_set1_ps(-87), _mm512_min_ps(_mm512_set1_ps(88), -x));
        _mm512_mask_storeu_ps(gate + at, lanes,
                              x / (1 + exponential(power)) * _mm512_maskz_loadu_ps(lanes, up + at));
    }
}

void kernels_fill_avx512_rows(Kernels *kernels) {
    fill_plain_rows(kernels);
    kernels->quantize = quantize;
    kernels->rms_norm = rms_norm;
    kernels->online_softmax = online_softmax;
    kernels->swiglu = swiglu;
}
