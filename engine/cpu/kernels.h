/* The CPU kernels. The table is filled with portable C, which is the reference, and then overwritten by
 * each instruction set up to the chosen level. No pointer needs more than its type's alignment. */
#pragma once

#include "engine/cpu/panel.h"

/* 32 activations, quantised for products with quantised weights. */
typedef struct {
    float scale;
    float sum; /* of the values */
    /* Minus the sums of each step's first two values and of its last two, over the whole block and over each
     * half. Kernels start from a multiple of these, to take the offset off weights that are unsigned. */
    int16_t debts[3][2];
    int8_t values[QUANT_BLOCK]; /* never -128 */
} InputBlock;

/* What a block's activations are multiplied by. Values so small that it would overflow become zero. */
static inline float input_inverse_scale(float largest) {
    return largest > 1e-30F ? 127 / largest : 0;
}

/* A softmax weight under e to this power is zero, which keeps slow subnormal numbers out of attention. */
#define SOFTMAX_FLOOR (-60.0F)
#define LARGEST_HALF 65504.0F

/* One panel times some tokens. A token's results do not depend on which others come with it. */
typedef struct {
    const uint8_t *panel;
    size_t columns;
    const void *inputs;  /* floats for float weights, InputBlocks for quantised ones */
    size_t input_stride; /* from one token to the next, in those elements */
    size_t tokens;
    float *out; /* PANEL_ROWS results for each token */
    size_t out_stride;
    bool adds;     /* to what `out` holds; for float weights only */
    void *scratch; /* for quantised weights: product_scratch_bytes, aligned to 32 */
} Product;

/* Room to unpack a panel: a byte for each nibble, and F32 scales and biases. */
enum { UNPACKED_BLOCK_BYTES = PANEL_ROWS * (2 * QUANT_BLOCK + 2 * sizeof(float)) };
static inline size_t product_scratch_bytes(size_t columns) {
    return columns / QUANT_BLOCK * UNPACKED_BLOCK_BYTES;
}

typedef struct {
    void (*product[WEIGHT_TYPE_COUNT])(const Product *product);
    /* `count` is a multiple of QUANT_BLOCK. */
    void (*quantize)(const float *values, InputBlock *blocks, size_t count);
    void (*rms_norm)(const float *values, const float *weights, float *out, size_t count, float epsilon);
    /* A softmax's part: raises `*largest` to the largest value, replaces each by e to the power of `scale`
     * times its distance from that, and returns their sum. `scale` is positive. */
    float (*weigh)(float *values, size_t count, float scale, float *largest);
    /* To F16, within its finite range. */
    void (*narrow)(const float *values, uint16_t *halves, size_t count);
    /* Columns of an F32 panel, from PANEL_ROWS bytes and one F16 scale for each. */
    void (*widen)(const int8_t *bytes, const uint16_t *scales, float *panel, size_t columns);
    /* gate = silu(gate) * up */
    void (*swiglu)(float *gate, const float *up, size_t count);
} Kernels;

typedef enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } Isa;

const char *isa_name(Isa isa);
bool isa_is_supported(Isa isa);
/* NULL or "auto" gives the best that this CPU has. One that it lacks is an error. */
bool isa_choose(const char *name, Isa *isa, Error *err);
Kernels kernels_for(Isa isa);

void kernels_fill_portable(Kernels *kernels);
void kernels_fill_avx2_products(Kernels *kernels);
void kernels_fill_avx2_rows(Kernels *kernels);
void kernels_fill_avx512_products(Kernels *kernels);
void kernels_fill_neon_products(Kernels *kernels);
