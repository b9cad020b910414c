/* The matmul kernels for AVX-512 with VNNI. The 16 rows of a panel are one vector. */
#include <immintrin.h>

#define VECTOR_BYTES 64
/* The tile sizes. With float weights, 6 tokens by 4 panels take 24 of the 32 registers for sums. With
 * quantised weights, two multiply units with a latency of four cycles need the sums of 8 tokens. */
enum { FLOAT_TILE = 6, FLOAT_PANELS = 4, DOT_TILE = 8 };

#include "engine/cpu/dot_tiles.h"
#include "engine/cpu/float_tiles.h"
#include "engine/cpu/unpacked_tiles.h"

ALWAYS_INLINE Floats load_f16(const uint8_t *at) {
    return (Floats)_mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)at));
}

ALWAYS_INLINE Floats load_bf16(const uint8_t *at) {
    return (Floats)((Words)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)at)) << 16);
}

ALWAYS_INLINE Floats load_i8(const uint8_t *at) {
    return __builtin_convertvector((Ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)at)), Floats);
}

ALWAYS_INLINE Floats splat(float value) {
    return (Floats)_mm512_set1_ps(value);
}

ALWAYS_INLINE Floats fused(Floats a, Floats b, Floats c) {
    return (Floats)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)c);
}

ALWAYS_INLINE Words codebook_lookup(Words quants) {
    const long long low = (long long)IQ4_CODEBOOK_LOW, high = (long long)IQ4_CODEBOOK_HIGH;
    return (Words)_mm512_shuffle_epi8(_mm512_set4_epi64(high, low, high, low), (__m512i)quants);
}

/* On Zen 5, this is over a quarter faster than the four streams that the AVX2 kernels prefetch. */
ALWAYS_INLINE void prefetch_ahead(const uint8_t *line) {
    __builtin_prefetch(line + 8192);
}

/* VNNI multiplies unsigned bytes by signed bytes. So the weights keep their zero point, and the sum starts
 * from the correction for it. */
ALWAYS_INLINE Ints dots_start(QuantFormat format, const ActivationBlock *input, size_t group) {
    if (!format.zero_point)
        return (Ints){0};
    if (format.zero_point == 128 && format.group_size == QUANT_BLOCK)
        return (Ints)_mm512_set1_epi32(input->offset);
    return (Ints)_mm512_madd_epi16(_mm512_set1_epi32(load_word(group_neg_sums(format, input, group))),
                                   _mm512_set1_epi16((short)format.zero_point));
}

ALWAYS_INLINE Ints dots_add(QuantFormat format, Ints dots, Words values, int32_t inputs) {
    (void)format;
#ifdef __AVX512VNNI__
    /* With the intrinsic, GCC 12 copies each sum twice, and runs out of registers. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(dots) : "v"(values), "v"(_mm512_set1_epi32(inputs)));
    return dots;
#else
    return (Ints)_mm512_dpbusd_epi32((__m512i)dots, (__m512i)values, _mm512_set1_epi32(inputs));
#endif
}

/* Unpacking costs about as much as multiplying four tokens. */
ALWAYS_INLINE size_t quantised_matmul(const MatmulArgs *args, QuantFormat format) {
    if (args->tokens > 2 * DOT_TILE && args->panels >= UNPACKED_PANELS) {
        multiply_unpacked(args, format);
        return UNPACKED_PANELS;
    }
    dot_panel(args, format);
    return 1;
}

#include "engine/cpu/matmul_table.h"

void kernels_fill_avx512_matmul(Kernels *kernels) {
    memcpy(kernels->matmul, MATMULS, sizeof MATMULS);
    /* Each chunk unpacks the weights again, and these tiles read inputs slowly enough for the L3 cache. */
    kernels->chunk_input_bytes = 4 << 20;
}
