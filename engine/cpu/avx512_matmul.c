/* Products with AVX-512 and VNNI. A panel is one vector. */
#include <immintrin.h>

#define VECTOR_BYTES 64
/* Two units with a latency of four need eight independent sums. More tokens would run out of the general
 * registers that address their inputs. */
enum { FLOAT_TILE = 8, DOT_TILE = 8 };

#include "engine/cpu/dot_tiles.h"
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

ALWAYS_INLINE Words levels_of(Words codes) {
    const long long early = (long long)EARLY_LEVELS, late = (long long)LATE_LEVELS;
    return (Words)_mm512_shuffle_epi8(_mm512_set4_epi64(late, early, late, early), (__m512i)codes);
}

/* VNNI multiplies unsigned bytes by signed ones, so the offset stays on the weights and comes off the sum. */
ALWAYS_INLINE Ints dots_start(Coding coding, const int16_t debts[2]) {
    return coding.offset ? (Ints)_mm512_madd_epi16(_mm512_set1_epi32(load_word(debts)),
                                                   _mm512_set1_epi16((short)coding.offset))
                         : (Ints){0};
}

ALWAYS_INLINE Ints dots_add(Coding coding, Ints dots, Words values, int32_t inputs) {
    (void)coding;
    return (Ints)_mm512_dpbusd_epi32((__m512i)dots, (__m512i)values, _mm512_set1_epi32(inputs));
}

void kernels_fill_avx512_products(Kernels *kernels) {
    memcpy(kernels->product, PRODUCTS, sizeof PRODUCTS);
}
