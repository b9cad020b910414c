/* Weight matrices stored as panels, and their multiplication by a batch of tokens on the thread pool. */
#pragma once

#include "common/modelfile/model_file.h"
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
    ActivationBlock *blocks; /* room for a whole batch of the widest input, quantised */
    uint8_t *scratch;        /* `scratch_bytes` for each thread's matmul calls */
    size_t scratch_bytes;
} ComputeContext;

static inline void *compute_scratch(const ComputeContext *compute, size_t thread) {
    return compute->scratch + thread * compute->scratch_bytes;
}

/* The tokens in one chunk of token-by-token work. Fewer would not be worth handing to another thread. */
enum { TOKENS_PER_CHUNK = 16 };

size_t matrix_bytes(const Tensor *tensor);
/* Repacks the tensor into `memory`, which has matrix_bytes bytes and must outlive the matrix. */
Matrix matrix_pack(const Tensor *tensor, uint8_t *memory, ThreadPool *pool);
void matrix_decode_row(const Matrix *matrix, size_t row, float *values);

/* A matrix, and where its result goes. `out` is tokens x rows. */
typedef struct {
    const Matrix *matrix;
    float *out;
} MatmulOutput;

/* Multiplies several matrices with the same number of columns by one input of tokens x columns. The input is
 * quantised only once. */
void matrix_multiply(const ComputeContext *compute, const float *input, size_t tokens,
                     const MatmulOutput *outputs, size_t output_count);
