/* What the vector product kernels share. Each is one function for a tile of tokens, inlined with a
 * constant token count so that its sums stay in registers. */
#pragma once

#include <string.h>

#include "engine/cpu/kernels.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* Runs `tile` over all tokens: `widest` at a time, and then the rest in tiles of up to three. Three is how
 * many query heads share a key head in small models. */
#define FOR_EACH_TILE(tile, product, type, widest)                                                           \
    do {                                                                                                     \
        size_t first = 0;                                                                                    \
        for (; first + (widest) <= (product)->tokens; first += (widest))                                     \
            tile(product, type, first, widest);                                                              \
        for (; first + 3 <= (product)->tokens; first += 3)                                                   \
            tile(product, type, first, 3);                                                                   \
        if (first + 2 == (product)->tokens)                                                                  \
            tile(product, type, first, 2);                                                                   \
        else if (first < (product)->tokens)                                                                  \
            tile(product, type, first, 1);                                                                   \
    } while (0)

/* A single token is bound by memory, and the hardware's prefetcher stops at each page. */
ALWAYS_INLINE void prefetch_for_decoding(const uint8_t *at, size_t bytes, size_t tokens) {
    enum { AHEAD_BYTES = 2048, LINE_BYTES = 64 };
    if (tokens == 1) {
        UNROLLED
        for (size_t offset = 0; offset < bytes; offset += LINE_BYTES)
            __builtin_prefetch(at + AHEAD_BYTES + offset);
    }
}

/* Activations 4 * group to 4 * group + 3, for a broadcast. */
ALWAYS_INLINE int32_t input_group(const InputBlock *block, size_t group) {
    int32_t word;
    memcpy(&word, block->values + 4 * group, sizeof word);
    return word;
}
