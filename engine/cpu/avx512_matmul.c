/* The matmul kernels for AVX-512 with VNNI. The 16 rows of a panel are one vector. */
#include <immintrin.h>

#define VECTOR_BYTES 64
/* The tile sizes, in tokens. Two multiply units with a latency of four cycles need eight independent sums.
 * With more tokens, there would be too few general registers to address their inputs. */
enum { FLOAT_TILE = 8, DOT_TILE = 8 };

#include "engine/cpu/dot_tiles.h"
#include "engine/cpu/float_tiles.h"
#include "engine/cpu/matmul_table.h"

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

/* VNNI multiplies unsigned bytes by signed bytes. So the weights keep their zero point, and the sum starts
 * from the correction for it. */
ALWAYS_INLINE Ints dots_start(QuantFormat format, const int16_t neg_sums[2]) {
    return format.zero_point ? (Ints)_mm512_madd_epi16(_mm512_set1_epi32(load_word(neg_sums)),
                                                       _mm512_set1_epi16((short)format.zero_point))
                             : (Ints){0};
}

ALWAYS_INLINE Ints dots_add(QuantFormat format, Ints dots, Words values, int32_t inputs) {
    (void)format;
    return (Ints)_mm512_dpbusd_epi32((__m512i)dots, (__m512i)values, _mm512_set1_epi32(inputs));
}

void kernels_fill_avx512_matmul(Kernels *kernels) {
    memcpy(kernels->matmul, MATMULS, sizeof MATMULS);
}
