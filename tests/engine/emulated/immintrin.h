/* Stands in for the compiler's header, so that the AVX-512 kernels run on any CPU. The intrinsics are SIMDe's
 * portable ones. Those that older versions of SIMDe lack are built from two 256-bit halves. */
#pragma once

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#define IN_HALVES(name, Out, In, HalfOut, HalfIn, operation)                                                 \
    static inline Out name(In whole) {                                                                       \
        HalfIn in[2];                                                                                        \
        memcpy(in, &whole, sizeof in);                                                                       \
        HalfOut halves[2] = {operation(in[0]), operation(in[1])};                                            \
        Out out;                                                                                             \
        memcpy(&out, halves, sizeof out);                                                                    \
        return out;                                                                                          \
    }

#ifndef _mm512_cvtph_ps
IN_HALVES(_mm512_cvtph_ps, __m512, __m256i, __m256, __m128i, _mm256_cvtph_ps)
#endif
#ifndef _mm512_cvtepu16_epi32
IN_HALVES(_mm512_cvtepu16_epi32, __m512i, __m256i, __m256i, __m128i, _mm256_cvtepu16_epi32)
#endif
#ifndef _mm512_cvtepi8_epi32
static inline __m512i _mm512_cvtepi8_epi32(__m128i bytes) { /* NOLINT(bugprone-reserved-identifier) */
    __m256i halves[2] = {_mm256_cvtepi8_epi32(bytes), _mm256_cvtepi8_epi32(_mm_unpackhi_epi64(bytes, bytes))};
    __m512i out;
    memcpy(&out, halves, sizeof out);
    return out;
}
#endif
/* Some versions of SIMDe give this alias the wrong arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16 /* NOLINT(bugprone-reserved-identifier) */
