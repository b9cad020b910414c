/* Stands in for CUDA's header of F16 conversions. */
#pragma once

#include "common/modelfile/half.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
struct __half {
    uint16_t bits;
};

struct __half2 {
    __half x, y;
};

inline __half __ushort_as_half(unsigned short bits) {
    return {bits};
}

inline float __half2float(__half value) {
    return f16_to_float(value.bits);
}

__half2 __floats2half2_rn(float x, float y);
__attribute__((const)) __half2 __float2half2_rn(float both);
__half2 __hsub2(__half2 a, __half2 b);
__half2 __hfma2(__half2 a, __half2 b, __half2 c);
/* NOLINTEND(bugprone-reserved-identifier) */
