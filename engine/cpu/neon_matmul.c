/* The matmul kernels for NEON with the dot-product extension. The 16 rows of a panel are four vectors. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
/* The tile sizes, in tokens, for 32 registers. With float weights, five tokens take 20 registers for sums and
 * 4 for weights. With quantised weights, four tokens take 16 for float sums and 4 for integer sums, which
 * leaves enough for unpacking. */
enum { FLOAT_TILE = 5, DOT_TILE = 4, FLOAT_PANELS = 1 };

#include "engine/cpu/dot_tiles.h"
#include "engine/cpu/float_tiles.h"

ALWAYS_INLINE Floats load_f16(const uint8_t *at) {
    return (Floats)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(at)));
}

ALWAYS_INLINE Floats load_bf16(const uint8_t *at) {
    return (Floats)vshll_n_u16(vreinterpret_u16_u8(vld1_u8(at)), 16);
}

ALWAYS_INLINE Floats load_i8(const uint8_t *at) {
    return (Floats)vcvtq_f32_s32(
        vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(load_word(at)))))));
}

ALWAYS_INLINE Floats splat(float value) {
    return (Floats)vdupq_n_f32(value);
}

ALWAYS_INLINE Floats fused(Floats a, Floats b, Floats c) {
    return (Floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

ALWAYS_INLINE Words codebook_lookup(Words quants) {
    return (Words)vqtbl1q_u8(vcombine_u8(vcreate_u8(IQ4_CODEBOOK_LOW), vcreate_u8(IQ4_CODEBOOK_HIGH)),
                             (uint8x16_t)quants);
}

ALWAYS_INLINE void prefetch_ahead(const uint8_t *line) {
    __builtin_prefetch(line + 4096);
}

/* NEON multiplies signed bytes by signed bytes. So dots_add subtracts the zero point from the weights, and
 * the sum starts from zero. */
ALWAYS_INLINE Ints dots_start(QuantFormat format, const ActivationBlock *input, size_t group) {
    (void)format, (void)input, (void)group;
    return (Ints){0};
}

ALWAYS_INLINE Ints dots_add(QuantFormat format, Ints dots, Words values, int32_t inputs) {
    uint8x16_t weights = vsubq_u8((uint8x16_t)values, vdupq_n_u8((uint8_t)format.zero_point));
    return (Ints)vdotq_s32((int32x4_t)dots, (int8x16_t)weights, (int8x16_t)vdupq_n_s32(inputs));
}

ALWAYS_INLINE size_t quantised_matmul(const MatmulArgs *args, QuantFormat format) {
    dot_panel(args, format);
    return 1;
}

#include "engine/cpu/matmul_table.h"

void kernels_fill_neon_matmul(Kernels *kernels) {
    memcpy(kernels->matmul, MATMULS, sizeof MATMULS);
}
