/* The table of CPU kernels. It is first filled with portable C, which is also the reference. Each instruction
 * set up to the chosen one then overwrites the entries that it implements. Unless stated, no pointer needs
 * more than its type's alignment. */
#pragma once

#include "engine/cpu/panel.h"

/* 32 activations, quantised to int8 for a matmul with quantised weights (like ggml's Q8_1). */
typedef struct {
    float scale;
    float sum;      /* the sum of `values` */
    int32_t offset; /* that sum times -128, which corrects for weights with a zero point of 128 */
    /* Negated sums of `values`. The first index is 0 for the whole block, and 1 and 2 for its halves. The
     * second index is 0 for the first two values of every step, and 1 for the last two. A kernel with
     * unsigned weights starts its sum from these times the zero point, which has the effect of subtracting
     * the zero point from every weight. */
    int16_t neg_sums[3][2];
    int8_t values[QUANT_BLOCK]; /* never -128 */
} ActivationBlock;

/* The factor that maps a block's largest magnitude to 127. It is 0 for a block so small that the factor could
 * overflow. */
static inline float activation_inverse_scale(float largest) {
    return largest > 1e-30F ? 127 / largest : 0;
}

/* A softmax weight below e to this power becomes zero, which keeps slow subnormal numbers out of
 * attention. */
#define SOFTMAX_FLOOR (-60.0F)
/* The GELU that is approximated with tanh equals x / (1 + exp(-x * (GELU_LINEAR + GELU_CUBIC * x * x))). */
#define GELU_LINEAR 1.5957691216F
#define GELU_CUBIC (0.044715F * GELU_LINEAR)
#define LARGEST_F16 65504.0F

/* The arguments of one matmul call, which multiplies some panels of weights by some tokens' inputs. The bits
 * of a result do not depend on which other tokens or panels are in the call. */
typedef struct {
    const uint8_t *panel;        /* the first */
    size_t panels, panel_stride; /* the stride is in bytes */
    size_t columns;
    const void *inputs;  /* floats for float weights, and ActivationBlocks for quantised weights */
    size_t input_stride; /* from one token to the next, in elements of `inputs` */
    size_t tokens;
    float *out; /* PANEL_ROWS results for each panel, for each token */
    size_t out_stride;
    bool accumulate; /* add to `out` instead of overwriting it; for float weights only */
    void *scratch;   /* for quantised weights: matmul_scratch_bytes, aligned to 64 */
} MatmulArgs;

/* The most that a kernel unpacks one block of weights to. That is for two panels, with a byte for each
 * weight, and an F32 scale and min for each of a row's two groups. */
enum { UNPACKED_BLOCK_BYTES = 2 * PANEL_ROWS * (QUANT_BLOCK + 4 * sizeof(float)) };
static inline size_t matmul_scratch_bytes(size_t columns) {
    return columns / QUANT_BLOCK * UNPACKED_BLOCK_BYTES;
}

typedef struct {
    void (*matmul[WEIGHT_TYPE_COUNT])(const MatmulArgs *matmul);
    /* A long prompt is multiplied in chunks of tokens, with about this many bytes of inputs. */
    size_t chunk_input_bytes;
    /* `count` is a multiple of QUANT_BLOCK. */
    void (*quantize)(const float *values, ActivationBlock *blocks, size_t count);
    void (*rms_norm)(const float *values, const float *weights, float *out, size_t count, float epsilon);
    /* One step of an online softmax. Raises `*largest` to the largest of the values, replaces each value by
     * exp(scale * (value - *largest)), and returns the sum of the results. `scale` must be positive. */
    float (*online_softmax)(float *values, size_t count, float scale, float *largest);
    /* Converts to F16, clamping to the largest finite value. */
    void (*to_f16)(const float *values, uint16_t *halves, size_t count);
    /* Writes `columns` columns of an F32 panel. Each column comes from PANEL_ROWS bytes and one F16 scale. */
    void (*dequantize)(const int8_t *bytes, const uint16_t *scales, float *panel, size_t columns);
    /* gate = silu(gate) * up */
    void (*swiglu)(float *gate, const float *up, size_t count);
    /* gate = gelu(gate) * up */
    void (*geglu)(float *gate, const float *up, size_t count);
    /* sums += factor * values, which must not overlap. */
    void (*add_scaled)(float *sums, const float *values, float factor, size_t count);
    /* Turns each pair of neighbours in `count` heads, by the angle with the cosine and sine at the same
     * place. */
    void (*rope)(float *heads, size_t count, size_t head_dim, const float *cos_sin);
} Kernels;

typedef enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } Isa;

const char *isa_name(Isa isa);
bool isa_is_supported(Isa isa);
/* NULL or "auto" gives the best instruction set that this CPU has. Naming one that the CPU lacks is an
 * error. */
bool isa_choose(const char *name, Isa *isa, Error *err);
Kernels kernels_for(Isa isa);

void kernels_fill_portable(Kernels *kernels);
void kernels_fill_avx2_matmul(Kernels *kernels);
void kernels_fill_avx2_rows(Kernels *kernels);
void kernels_fill_avx512_matmul(Kernels *kernels);
void kernels_fill_avx512_rows(Kernels *kernels);
void kernels_fill_neon_matmul(Kernels *kernels);
