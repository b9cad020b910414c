/* 16-bit floats. Narrowing rounds to nearest, with ties to even. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Model files promise no alignment. */
static inline uint16_t load_u16(const void *at) {
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline void store_u16(void *at, uint16_t value) {
    memcpy(at, &value, sizeof value);
}

static inline float f16_to_float(uint16_t half) {
    uint32_t size = half & 0x7FFFU;
    uint32_t bits = size < 0x400    ? float_bits((float)size * 0x1p-24F)
                    : size < 0x7C00 ? (size << 13) + (112U << 23)
                                    : size << 13 | 0x7F800000U;
    return float_from_bits(bits | (half & 0x8000U) << 16);
}

static inline uint16_t f16_from_float(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000U, size = float_bits(value) & 0x7FFFFFFFU;
    if (size >= float_bits(65536.0F))
        return (uint16_t)(sign | (size > 0x7F800000U ? 0x7E00U : 0x7C00U));
    /* A float near 0.5 steps by 2^-24, as a subnormal half does, so the addition rounds for us. */
    if (size < float_bits(0x1p-14F))
        return (uint16_t)(sign | (float_bits(float_from_bits(size) + 0.5F) - float_bits(0.5F)));
    return (uint16_t)(sign | (size - (112U << 23) + 0xFFFU + (size >> 13 & 1)) >> 13);
}

static inline float bf16_to_float(uint16_t half) {
    return float_from_bits((uint32_t)half << 16);
}

static inline uint16_t bf16_from_float(float value) {
    uint32_t bits = float_bits(value);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U)
        return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7FFFU + (bits >> 16 & 1)) >> 16);
}
