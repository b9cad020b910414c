/* Device functions that read a block of 32 weights of any type, and turn it into F16 in registers. Loading
 * and converting are apart, so that a kernel can load one block while it works on another. */
#pragma once

#include "engine/cuda/module.cuh"

enum { BLOCK_CHUNKS = QUANT_BLOCK / CHUNK };

/* A block as it is stored. One that is zeroed holds weights of 0. */
template <WeightType TYPE> struct StoredBlock {
    uint32_t words[BLOCK_STEPS];
    uint32_t scales;       /* the super-block's scale, and then any min */
    uint32_t group_scales; /* a byte for each group's scale, and then any min */
};

template <> struct StoredBlock<WEIGHT_F16> { uint4 chunks[BLOCK_CHUNKS]; };

#define FORMAT_CASE(NAME, name, id, bytes, scale_offset, ...)                                                \
    type == WEIGHT_##NAME ? QuantFormat{__VA_ARGS__}:

__host__ __device__ static constexpr QuantFormat format_of(WeightType type) {
    return QUANT_TYPES(FORMAT_CASE) QuantFormat{};
}

/* Expands to a `case` for each type that a device holds, which calls WITH_TYPE(type). */
#define QUANT_CASE(NAME, ...)                                                                                \
    case WEIGHT_##NAME:                                                                                      \
        WITH_TYPE(WEIGHT_##NAME);                                                                            \
        break;
#define TYPE_CASES QUANT_CASE(F16, 0) QUANT_TYPES(QUANT_CASE) default : break

/* Loads item number `index` of an array whose items are COUNT words, with the widest loads. __ldcs tells the
 * caches that the weights are read only once. */
template <unsigned COUNT> DEVICE_INLINE void load_words(const void *array, size_t index, uint32_t *words) {
    if constexpr (COUNT == 1) {
        words[0] = __ldcs((const uint32_t *)array + index);
    } else if constexpr (COUNT == 2) {
        uint2 loaded = __ldcs((const uint2 *)array + index);
        words[0] = loaded.x, words[1] = loaded.y;
    } else if constexpr (COUNT > 2) {
        UNROLLED
        for (unsigned i = 0; i < COUNT; i += 4) {
            uint4 loaded = __ldcs((const uint4 *)array + index * (COUNT / 4) + i / 4);
            words[i] = loaded.x, words[i + 1] = loaded.y, words[i + 2] = loaded.z, words[i + 3] = loaded.w;
        }
    }
}

DEVICE_INLINE uint32_t load_bytes(const void *array, size_t index, unsigned count) {
    return count == 4   ? ((const uint32_t *)array)[index]
           : count == 2 ? ((const uint16_t *)array)[index]
                        : ((const uint8_t *)array)[index];
}

/* Loads the 32 weights from number `at` on, counted through the whole matrix. Only the first `existing` of
 * them are read, if any, and the rest are 0. */
template <WeightType TYPE>
DEVICE_INLINE StoredBlock<TYPE> load_block(const GpuMatrix &matrix, size_t at, int existing) {
    StoredBlock<TYPE> block = {};
    if constexpr (TYPE == WEIGHT_F16) {
        UNROLLED
        for (int chunk = 0; chunk < BLOCK_CHUNKS; chunk++)
            if (chunk * CHUNK < existing)
                block.chunks[chunk] = __ldcs((const uint4 *)matrix.values + at / CHUNK + chunk);
    } else if (existing > 0) {
        constexpr QuantFormat format = format_of(TYPE);
        load_words<format.low_bits>(matrix.values, at / QUANT_BLOCK, block.words);
        load_words<format.high_bits>(matrix.high_planes, at / QUANT_BLOCK, block.words + format.low_bits);
        block.scales = load_bytes(matrix.scales, at / format.super_block_size, 2 * quant_terms(format));
        if (quant_scaled_groups(format))
            block.group_scales = load_bytes(matrix.group_scales, at / QUANT_BLOCK,
                                            QUANT_BLOCK / format.group_size * quant_terms(format));
    }
    return block;
}

/* Looks up the four quants in the bytes of `quants`. __byte_perm selects among eight bytes, so it looks in
 * both halves of the codebook, and then each quant's top bit chooses between them. */
DEVICE_INLINE uint32_t look_up_in_codebook(uint32_t quants) {
    uint32_t nibbles = __byte_perm(quants | quants >> 4, 0, 0x4420), within = nibbles & 0x7777;
    return __byte_perm(__byte_perm((uint32_t)IQ4_CODEBOOK_LOW, IQ4_CODEBOOK_LOW >> 32, within),
                       __byte_perm((uint32_t)IQ4_CODEBOOK_HIGH, IQ4_CODEBOOK_HIGH >> 32, within),
                       0x3210 | (nibbles & 0x8888) >> 1);
}

/* Returns the effective scale (`term` 0) or min (`term` 1) of one of a block's groups. */
template <WeightType TYPE>
DEVICE_INLINE float group_term(const StoredBlock<TYPE> &block, unsigned group, unsigned term) {
    constexpr QuantFormat format = format_of(TYPE);
    float shared = from_half(block.scales >> 16 * term);
    if (!quant_scaled_groups(format))
        return shared;
    return shared * (float)(int8_t)(block.group_scales >> 8 * (group * quant_terms(format) + term));
}

/* Returns one chunk of a block's weights as F16. */
template <WeightType TYPE>
DEVICE_INLINE uint4 dequantize_chunk(const StoredBlock<TYPE> &block, unsigned chunk) {
    if constexpr (TYPE == WEIGHT_F16) {
        return block.chunks[chunk];
    } else {
        constexpr QuantFormat format = format_of(TYPE),
                              planes = {format.low_bits, format.high_bits, 0, 0, 0, false, false};
        /* With a min, the values are centred too, so that two large terms do not cancel in F16. */
        constexpr float centre =
            format.has_mins ? 1U << (format.low_bits + format.high_bits - 1) : format.zero_point;
        unsigned group = chunk * CHUNK / format.group_size;
        float scale = group_term(block, group, 0),
              offset = format.has_mins ? fmaf(scale, centre, group_term(block, group, 1)) : 0;
        unsigned pairs[CHUNK / 2];
        UNROLLED
        for (unsigned pair = 0; pair < CHUNK / 2; pair++) {
            uint32_t quants = quant_unpack_step(planes, block.words, 2 * chunk + pair / 2),
                     values = format.non_linear ? look_up_in_codebook(quants) : quants;
            /* 0x6400 is 1024 in F16, where its last bit is worth 1. So a byte below 0x64 makes 1024 plus
             * that byte, with no conversion. */
            unsigned bits = __byte_perm(values, 0x64, pair % 2 ? 0x4342 : 0x4140);
            __half2 biased;
            memcpy((void *)&biased, &bits, sizeof biased);
            pairs[pair] = bits_of(__hfma2(__hsub2(biased, __float2half2_rn(1024 + centre)),
                                          __float2half2_rn(scale), __float2half2_rn(offset)));
        }
        return make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
    }
}
