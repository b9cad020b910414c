/* A loop that runs AVX-512 VNNI's int8 multiply-adds at their peak rate, for the probe. */
#include <immintrin.h>

#include "engine/cpu/inline.h"
#include "engine/cpu/probe.h"

int32_t peak_avx512(size_t iterations) {
    const __m512i inputs = _mm512_set1_epi8((char)(iterations | 1)), weights = _mm512_set1_epi8(3);
    __m512i sums[PEAK_SUMS], total = weights;
    UNROLLED
    for (int i = 0; i < PEAK_SUMS; i++)
        sums[i] = _mm512_set1_epi32(i);
    /* This is assembly because, with the intrinsic, GCC 12 copies each sum twice, and the copies would limit
     * the rate. */
    for (size_t iteration = 0; iteration < iterations; iteration++) {
        UNROLLED
        for (int i = 0; i < PEAK_SUMS; i++)
            __asm__("vpdpbusd %2, %1, %0" : "+v"(sums[i]) : "v"(inputs), "v"(weights));
    }
    UNROLLED
    for (int i = 0; i < PEAK_SUMS; i++)
        total = _mm512_xor_si512(total, sums[i]);
    return _mm512_test_epi32_mask(total, inputs);
}
