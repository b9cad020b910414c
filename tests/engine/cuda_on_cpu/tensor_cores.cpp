/* Emulates F16 arithmetic and the tensor cores. These functions touch no device memory and take most of a
 * forward pass's time, so the sanitizers leave them out. */
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

namespace {

float floats[1 << 16];

__attribute__((constructor)) void tabulate_floats() {
    for (unsigned bits = 0; bits < 1 << 16; bits++)
        floats[bits] = f16_to_float(bits);
}

struct MmaOperands {
    float *c;
    unsigned a[4], b[2];
};

/* The layout is the one that PTX defines for mma.m16n8k16 with F16. */
UNCHECKED void multiply_fragments(void *const *operands) {
    using Row = float __attribute__((vector_size(8 * sizeof(float))));
    float a[16][16];
    Row b[16];
    for (int lane = 0; lane < 32; lane++) {
        const auto *own = (const MmaOperands *)operands[lane];
        for (int i = 0; i < 8; i++)
            a[lane / 4 + i / 2 % 2 * 8][lane % 4 * 2 + i % 2 + i / 4 * 8] =
                floats[own->a[i / 2] >> i % 2 * 16 & 0xFFFF];
        for (int i = 0; i < 4; i++)
            b[lane % 4 * 2 + i % 2 + i / 2 * 8][lane / 4] = floats[own->b[i / 2] >> i % 2 * 16 & 0xFFFF];
    }
    for (int row = 0; row < 16; row++) {
        Row sums = {};
        for (int k = PLANTED_WRONG; k < 16; k++)
            sums += a[row][k] * b[k];
        for (int column = 0; column < 8; column++)
            ((MmaOperands *)operands[row % 8 * 4 + column / 2])->c[row / 8 * 2 + column % 2] += sums[column];
    }
}

} // namespace

UNCHECKED void mma_16x8x16(float *c, uint4 a, uint2 b) {
    MmaOperands operands = {c, {a.x, a.y, a.z, a.w}, {b.x, b.y}};
    run_in_warp(multiply_fragments, &operands);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
UNCHECKED __half2 __floats2half2_rn(float x, float y) {
    return {{f16_from_float(x)}, {f16_from_float(y)}};
}

UNCHECKED __half2 __float2half2_rn(float both) {
    return __floats2half2_rn(both, both);
}

UNCHECKED __half2 __hsub2(__half2 a, __half2 b) {
    return __floats2half2_rn(floats[a.x.bits] - floats[b.x.bits], floats[a.y.bits] - floats[b.y.bits]);
}

UNCHECKED __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
    return __floats2half2_rn(floats[a.x.bits] * floats[b.x.bits] + floats[c.x.bits],
                             floats[a.y.bits] * floats[b.y.bits] + floats[c.y.bits]);
}
/* NOLINTEND(bugprone-reserved-identifier) */
