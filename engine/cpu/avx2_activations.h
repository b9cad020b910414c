/* The last step of quantising activations, which the AVX2 and AVX-512 kernels share. */
#pragma once

#include <immintrin.h>

#include "engine/cpu/kernels.h"

/* Stores the block's values, and all their sums. */
static inline void activation_block_fill(ActivationBlock *block, __m256i bytes) {
    _mm256_storeu_si256((__m256i *)block->values, bytes);
    __m256i neg_sums =
        _mm256_maddubs_epi16(_mm256_set1_epi8(1), _mm256_sub_epi8(_mm256_setzero_si256(), bytes));
    neg_sums = _mm256_add_epi16(neg_sums, _mm256_shuffle_epi32(neg_sums, 0x4E));
    neg_sums = _mm256_add_epi16(neg_sums, _mm256_shuffle_epi32(neg_sums, 0xB1));
    __m128i first_half = _mm256_castsi256_si128(neg_sums),
            second_half = _mm256_extracti128_si256(neg_sums, 1);
    _mm_storeu_si32(block->neg_sums[0], _mm_add_epi16(first_half, second_half));
    _mm_storeu_si32(block->neg_sums[1], first_half);
    _mm_storeu_si32(block->neg_sums[2], second_half);
    int neg_sum = block->neg_sums[0][0] + block->neg_sums[0][1];
    block->sum = (float)-neg_sum;
    block->offset = 128 * neg_sum;
}
