/* Stands in for CUDA's header of F16 conversions. */
#pragma once

#include "common/modelfile/half.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
struct __half {
    uint16_t bits;
};

inline __half __ushort_as_half(unsigned short bits) {
    return {bits};
}

inline unsigned short __half_as_ushort(__half value) {
    return value.bits;
}

inline float __half2float(__half value) {
    return f16_to_float(value.bits);
}

inline __half __float2half(float value) {
    return {f16_from_float(value)};
}
/* NOLINTEND(bugprone-reserved-identifier) */
