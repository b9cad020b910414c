/* The CPU kernels. The table is filled with portable C, which is the reference, and then overwritten by
 * each instruction set up to the chosen level. No pointer needs more than its type's alignment. */
#pragma once

#include "engine/cpu/panel.h"

/* 32 activations, quantised for products with quantised weights. */
typedef struct {
    float scale;
    int32_t sum;                /* of the values; it removes the offset of weights that are stored unsigned */
    int8_t values[QUANT_BLOCK]; /* never -128 */
} InputBlock;

/* What a block's activations are multiplied by. Values so small that it would overflow become zero. */
static inline float input_inverse_scale(float largest) {
    return largest > 1e-30F ? 127 / largest : 0;
}

/* A softmax weight under e to this power is zero, which keeps slow subnormal numbers out of attention. */
#define SOFTMAX_FLOOR (-60.0F)

/* One panel times some tokens. A token's results do not depend on which others come with it. */
typedef struct {
    const uint8_t *panel;
    size_t columns;
    const void *inputs;  /* floats for float weights, InputBlocks for quantised ones */
    size_t input_stride; /* from one token to the next, in those elements */
    size_t tokens;
    float *out; /* PANEL_ROWS results for each token */
    size_t out_stride;
} Product;

typedef struct {
    void (*product[WEIGHT_TYPE_COUNT])(const Product *product);
    /* `count` is a multiple of QUANT_BLOCK. */
    void (*quantize)(const float *values, InputBlock *blocks, size_t count);
    void (*rms_norm)(const float *values, const float *weights, float *out, size_t count, float epsilon);
    /* Of `scale` times the values, in place. `scale` is positive. */
    void (*softmax)(float *values, size_t count, float scale);
    /* gate = silu(gate) * up */
    void (*swiglu)(float *gate, const float *up, size_t count);
} Kernels;

typedef enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_COUNT } Isa;

const char *isa_name(Isa isa);
bool isa_is_supported(Isa isa);
/* NULL or "auto" gives the best that this CPU has. One that it lacks is an error. */
bool isa_choose(const char *name, Isa *isa, Error *err);
Kernels kernels_for(Isa isa);

void kernels_fill_portable(Kernels *kernels);
void kernels_fill_avx2_products(Kernels *kernels);
void kernels_fill_avx2_rows(Kernels *kernels);
void kernels_fill_avx512_products(Kernels *kernels);
