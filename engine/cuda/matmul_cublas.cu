/* The matmul for many tokens. The weights are dequantised to F16 for cuBLAS, which sums in F32. */
#include "engine/cuda/products.cuh"
#include "engine/cuda/weights.cuh"

enum { DEQUANTIZE_THREADS = 256, DEQUANTIZED_PER_BLOCK = DEQUANTIZE_THREADS * QUANT_BLOCK };

struct DequantizeJob {
    GpuMatrix matrix;
    size_t first, count; /* in weights */
    uint16_t *out;
};

template <WeightType TYPE>
DEVICE_INLINE void dequantize_block(const GpuMatrix &matrix, size_t at, int existing, uint4 *chunks) {
    StoredBlock<TYPE> block = load_block<TYPE>(matrix, at, existing);
    UNROLLED
    for (unsigned chunk = 0; chunk < BLOCK_CHUNKS; chunk++)
        chunks[chunk] = dequantize_chunk(block, chunk);
}

/* Each thread dequantises one block. The results pass through shared memory, so that neighbouring threads
 * store neighbouring chunks. The spare chunk in each row there puts the rows in different banks. */
__global__ static void dequantize_to_f16(KERNEL_ARGUMENT DequantizeJob job) {
    __shared__ uint4 chunks[DEQUANTIZE_THREADS][BLOCK_CHUNKS + 1];
    await_previous_kernel();
    size_t first = (size_t)blockIdx.x * DEQUANTIZED_PER_BLOCK;
    int count =
            job.count - first < DEQUANTIZED_PER_BLOCK ? (int)(job.count - first) : (int)DEQUANTIZED_PER_BLOCK,
        own = (int)threadIdx.x * QUANT_BLOCK;
#define WITH_TYPE(TYPE)                                                                                      \
    dequantize_block<TYPE>(job.matrix, job.first + first + own, count - own, chunks[threadIdx.x])
    switch (job.matrix.type) { TYPE_CASES; }
#undef WITH_TYPE
    __syncthreads();
    for (int chunk = (int)threadIdx.x; chunk * CHUNK < count; chunk += DEQUANTIZE_THREADS)
        ((uint4 *)(job.out + first))[chunk] = chunks[chunk / BLOCK_CHUNKS][chunk % BLOCK_CHUNKS];
}

/* Multiplies by `rows` rows of F16, whose results start at `first` in each row of the products. cuBLAS is
 * column-major, so it sees our matrices transposed, and computes transpose(weights) x input. */
static void multiply_halves(Gpu *gpu, const GpuMatmul *job, const void *weights, size_t first, size_t rows) {
    const float zero = 0;
    int columns = (int)job->matrices[0].columns;
    if (rows && !*gpu->failure)
        gpu_check_blas(gpu,
                       cublasGemmEx(gpu->blas, CUBLAS_OP_T, CUBLAS_OP_N, (int)rows, (int)job->tokens, columns,
                                    &job->scale, weights, CUDA_R_16F, columns, job->input, CUDA_R_16F,
                                    columns, &zero, job->products + first, CUDA_R_32F,
                                    (int)products_before(*job, job->count), CUBLAS_COMPUTE_32F,
                                    CUBLAS_GEMM_DEFAULT),
                       "multiplying");
}

/* Matrices that fit in the scratch memory together are multiplied as one, because the key and value matrices
 * alone are too small to fill the device. */
void gpu_multiply_with_cublas(Gpu *gpu, const GpuMatmul *job) {
    size_t columns = job->matrices[0].columns, room = job->dequantized_count / columns, done = 0, waiting = 0;
    /* cuBLAS has its fast kernels only for results that are aligned. */
    room -= room > GPU_ROW_STEP ? room % GPU_ROW_STEP : 0;
    auto multiply_waiting = [&] {
        multiply_halves(gpu, job, job->dequantized, done, waiting);
        done += waiting;
        waiting = 0;
    };
    for (const GpuMatrix *matrix = job->matrices; matrix < job->matrices + job->count; matrix++) {
        if (matrix->type == WEIGHT_F16) {
            multiply_waiting();
            multiply_halves(gpu, job, matrix->values, done, matrix->rows);
            done += matrix->rows;
            continue;
        }
        for (size_t row = 0, rows; row < matrix->rows; row += rows) {
            rows = matrix->rows - row < room ? matrix->rows - row : room;
            if (waiting + rows > room)
                multiply_waiting();
            launch(
                gpu, dequantize_to_f16, ceil_div(rows * columns, DEQUANTIZED_PER_BLOCK), DEQUANTIZE_THREADS,
                DequantizeJob{*matrix, row * columns, rows * columns, job->dequantized + waiting * columns});
            waiting += rows;
        }
    }
    multiply_waiting();
}
