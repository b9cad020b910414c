/* A loop that runs AVX2's int8 multiply-adds at their peak rate, for the probe. */
#include <immintrin.h>

#include "engine/cpu/inline.h"
#include "engine/cpu/probe.h"

int32_t peak_avx2(size_t iterations) {
    const __m256i weights = _mm256_set1_epi8((char)(iterations | 1)), ones = _mm256_set1_epi16(1);
    __m256i sums[PEAK_SUMS], total = ones;
    UNROLLED
    for (int i = 0; i < PEAK_SUMS; i++)
        sums[i] = _mm256_set1_epi32(i + 1);
    /* This is assembly because, with intrinsics, the compiler lifts the products out of the loop, or reorders
     * them and spills the sums. */
    for (size_t half = 0; half < 2 * iterations; half++) {
        UNROLLED
        for (int i = 0; i < PEAK_SUMS; i++) {
            __m256i products;
            __asm__("vpmaddubsw %2, %2, %1\n\tvpmaddwd %3, %1, %1\n\tvpaddd %1, %0, %0"
                    : "+x"(sums[i]), "=&x"(products)
                    : "x"(weights), "x"(ones));
        }
    }
    UNROLLED
    for (int i = 0; i < PEAK_SUMS; i++)
        total = _mm256_xor_si256(total, sums[i]);
    return _mm256_movemask_epi8(total);
}
