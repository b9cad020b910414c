/* Weight matrices stored as panels, and their multiplication by a batch of tokens on the thread pool. */
#pragma once

#include "engine/cpu/kernels.h"
#include "engine/cpu/thread_pool.h"

typedef struct {
    WeightType type;
    size_t rows, columns;
    const uint8_t *panels;
} Matrix;

/* What every operator needs: the kernels, the threads and their scratch memory. */
typedef struct {
    Kernels kernels;
    ThreadPool *pool;
    uint8_t *scratch; /* `scratch_bytes` for each thread's matmul calls */
    size_t scratch_bytes;
} ComputeContext;

static inline void *compute_scratch(const ComputeContext *compute, size_t thread) {
    return compute->scratch + thread * compute->scratch_bytes;
}

/* The tokens in one chunk of token-by-token work. Fewer would not be worth handing to another thread. */
enum { TOKENS_PER_CHUNK = 16 };

/* The input of a matmul, with a row for each token. Float weights read `values`, and quantised weights read
 * `blocks`. */
typedef struct {
    float *values;
    ActivationBlock *blocks;
    size_t columns;
} Activations;

/* Makes a token's blocks from its values, unless `blocks` is NULL. */
void activations_quantise(const Activations *activations, const Kernels *kernels, size_t token);

/* The tokens from `first` on. */
typedef struct {
    size_t first, count;
} TokenRange;

/* A matrix, the rows of the input that it multiplies, and where the results go. `out` has a row for each row
 * of the input. */
typedef struct {
    const Matrix *matrix;
    TokenRange tokens;
    float *out;
} Product;

/* Computes the products as one job for the pool. */
void matrix_multiply(const ComputeContext *compute, const Activations *input, const Product *products,
                     size_t count);
void matrix_decode_row(const Matrix *matrix, size_t row, float *values);

/* The rest is for operators that do more with each part of a product while it is still in the cache. */

enum { LARGEST_STRIP = 32 * PANEL_ROWS };

/* Some consecutive rows of one product's matrix, with some of its tokens. `first_row` is a multiple of
 * QUANT_BLOCK. */
typedef struct {
    size_t product, first_row, rows;
    TokenRange tokens;
    size_t thread;
} Strip;

typedef void StripTask(const void *context, const Strip *strip);

/* Divides the products into strips, and has the pool run `task` on each. */
void matrix_for_each_strip(const ComputeContext *compute, const Product *products, size_t count,
                           StripTask *task, const void *context);
/* Writes `strip->rows` results for each of the strip's tokens, from `out` on. */
void matrix_multiply_strip(const ComputeContext *compute, const Matrix *matrix, const Activations *input,
                           const Strip *strip, float *out, size_t out_stride);
