/* Weight matrices in panels, and their products with a batch of tokens, spread over the pool. */
#pragma once

#include "common/modelfile/model_file.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/thread_pool.h"

typedef struct {
    WeightType type;
    size_t rows, columns;
    const uint8_t *panels;
} Matrix;

/* What every operator runs on. */
typedef struct {
    Kernels kernels;
    Pool *pool;
    InputBlock *blocks; /* room for the widest input of a whole batch */
    uint8_t *scratch;   /* `scratch_bytes` for each thread's products */
    size_t scratch_bytes;
} Compute;

static inline void *compute_scratch(const Compute *compute, size_t thread) {
    return compute->scratch + thread * compute->scratch_bytes;
}

/* Tokens in one chunk of row-by-row work: enough that handing it to another thread pays. */
enum { TOKENS_PER_CHUNK = 16 };

size_t matrix_bytes(const Tensor *tensor);
/* Copies the tensor into `memory`, which has matrix_bytes and must outlive the matrix. */
Matrix matrix_pack(const Tensor *tensor, uint8_t *memory, Pool *pool);
void matrix_decode_row(const Matrix *matrix, size_t row, float *values);

/* `out` is tokens x rows. */
typedef struct {
    const Matrix *matrix;
    float *out;
} Output;

/* Multiplies matrices of the same width by one input, tokens x columns, which is quantised only once. */
void matrix_multiply(const Compute *compute, const float *input, size_t tokens, const Output *outputs,
                     size_t output_count);
