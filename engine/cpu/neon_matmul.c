/* Products with NEON and its dot-product instructions. A panel is four vectors. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
/* Of 32 registers, five tokens of floats take 20 for sums and 4 for weights. Four quantised ones take 16 for
 * float sums and 4 for integer ones, which leaves room to unpack. */
enum { FLOAT_TILE = 5, DOT_TILE = 4 };

#include "engine/cpu/dot_tiles.h"
#include "engine/cpu/matmul_table.h"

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

ALWAYS_INLINE Words levels_of(Words codes) {
    return (Words)vqtbl1q_u8(vcombine_u8(vcreate_u8(EARLY_LEVELS), vcreate_u8(LATE_LEVELS)),
                             (uint8x16_t)codes);
}

/* Both sides are signed here, so the offset comes off the weights. */
ALWAYS_INLINE Ints dots_start(Coding coding, const int16_t debts[2]) {
    (void)coding, (void)debts;
    return (Ints){0};
}

ALWAYS_INLINE Ints dots_add(Coding coding, Ints dots, Words values, int32_t inputs) {
    uint8x16_t weights = vsubq_u8((uint8x16_t)values, vdupq_n_u8((uint8_t)coding.offset));
    return (Ints)vdotq_s32((int32x4_t)dots, (int8x16_t)weights, (int8x16_t)vdupq_n_s32(inputs));
}

void kernels_fill_neon_products(Kernels *kernels) {
    memcpy(kernels->product, PRODUCTS, sizeof PRODUCTS);
}
