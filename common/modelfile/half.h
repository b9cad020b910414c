/* Converts between float and the 16-bit formats F16 and BF16. Conversions to 16 bits round to nearest, with
 * ties to even. */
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

/* Loads from any address, because data in a model file need not be aligned. */
static inline uint16_t load_u16(const void *at) {
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline void store_u16(void *at, uint16_t value) {
    memcpy(at, &value, sizeof value);
}

static inline float f16_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t bits;
    if (magnitude < 0x400) /* subnormal */
        bits = float_bits((float)magnitude * 0x1p-24F);
    else if (magnitude < 0x7C00) /* normal: the exponent's bias goes from 15 to 127 */
        bits = (magnitude << 13) + (112U << 23);
    else /* infinity or NaN */
        bits = magnitude << 13 | 0x7F800000U;
    return float_from_bits(bits | (half & 0x8000U) << 16);
}

static inline uint16_t f16_from_float(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000U, magnitude = float_bits(value) & 0x7FFFFFFFU;
    if (magnitude >= float_bits(65536.0F))
        return (uint16_t)(sign | (magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U));
    /* Floats near 0.5 are 2^-24 apart, as subnormal F16 values are, so adding 0.5 does the rounding. */
    if (magnitude < float_bits(0x1p-14F))
        return (uint16_t)(sign | (float_bits(float_from_bits(magnitude) + 0.5F) - float_bits(0.5F)));
    return (uint16_t)(sign | (magnitude - (112U << 23) + 0xFFFU + (magnitude >> 13 & 1)) >> 13);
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
