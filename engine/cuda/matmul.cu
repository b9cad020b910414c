/* Products with weights. A few tokens are limited by reading the weights, so a warp takes each row and
 * dequantises it in registers, against activations in int8 as on the CPU. More tokens go to cuBLAS, in F16
 * with sums in F32. */
#include "engine/cuda/quantised.cuh"

enum { BLOCK_THREADS = 256, BLOCK_WARPS = BLOCK_THREADS / WARP };
/* Small blocks end close together, so the last wave leaves little of the device idle. */
enum { ROWS_PER_BLOCK = 4 };

__host__ __device__ static inline size_t padded(unsigned columns) {
    return (size_t)steps_of(columns, QUANT_BLOCK) * QUANT_BLOCK;
}

__device__ static inline float gated(float gate, float up) {
    return gate / (1 + expf(-gate)) * up;
}

__device__ static float block_sum(float value) {
    __shared__ float sums[BLOCK_WARPS];
    value = warp_sum(value);
    if (threadIdx.x % WARP == 0)
        sums[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_sum(threadIdx.x % WARP < BLOCK_WARPS ? sums[threadIdx.x % WARP] : 0);
}

/* A block takes a part of one token's row, and a warp one quantised block of that. Each block finds the row's
 * norm for itself, which costs less than another launch. */
__global__ static void prepare_input(GpuProduct product) {
    unsigned token = blockIdx.x, columns = product.matrices[0].columns,
             column = blockIdx.y * BLOCK_THREADS + threadIdx.x;
    const float *row = product.input + (size_t)(product.picks ? product.picks[token] : token) * columns;
    float value = column < columns ? row[column] : 0;
    if (product.norm) {
        float squares = 0;
        for (unsigned i = threadIdx.x; i < columns; i += BLOCK_THREADS)
            squares += row[i] * row[i];
        float scale = 1 / sqrtf(block_sum(squares) / (float)columns + product.epsilon);
        value = column < columns ? value * scale * product.norm[column] : 0;
    }
    if (column >= padded(columns))
        return;
    float largest = warp_max(fabsf(value)), rounded = largest > 1e-30F ? rintf(value * (127 / largest)) : 0,
          sum = warp_sum(rounded);
    const GpuScratch &scratch = product.scratch;
    size_t at = token * padded(columns) + column;
    scratch.floats[at] = value;
    scratch.halves[at] = to_half(value);
    scratch.bytes[at] = (int8_t)rounded;
    if (threadIdx.x % WARP == 0) {
        scratch.byte_scales[at / QUANT_BLOCK] = largest / 127;
        scratch.byte_sums[at / QUANT_BLOCK] = (int32_t)sum;
    }
}

__device__ static inline int dot_bytes(uint4 a, uint4 b) {
    return __dp4a((int)a.x, (int)b.x,
                  __dp4a((int)a.y, (int)b.y, __dp4a((int)a.z, (int)b.z, __dp4a((int)a.w, (int)b.w, 0))));
}

__device__ static inline uint4 flipped(uint4 codes) {
    const unsigned signs = 0x80808080U;
    return make_uint4(codes.x ^ signs, codes.y ^ signs, codes.z ^ signs, codes.w ^ signs);
}

__device__ static inline uint4 nibbles(uint4 packed, unsigned shift) {
    const unsigned mask = 0x0F0F0F0FU;
    return make_uint4(packed.x >> shift & mask, packed.y >> shift & mask, packed.z >> shift & mask,
                      packed.w >> shift & mask);
}

template <WeightType TYPE> __device__ static inline float dot_pair(unsigned pair, float first, float second) {
    if (TYPE == WEIGHT_F16)
        return from_half(pair & 0xFFFF) * first + from_half(pair >> 16) * second;
    return __uint_as_float(pair << 16) * first + __uint_as_float(pair & 0xFFFF0000U) * second;
}

/* Sixteen bytes of a row, which are its `piece`th. `first` is where the token's input starts. */
template <WeightType TYPE>
__device__ static inline float dot_piece(uint4 weights, const uint16_t *scales, const GpuScratch &input,
                                         size_t first, unsigned piece) {
    const float4 *floats = (const float4 *)(input.floats + first);
    const uint4 *bytes = (const uint4 *)(input.bytes + first);
    if (TYPE == WEIGHT_F32) {
        float4 x = floats[piece];
        return __uint_as_float(weights.x) * x.x + __uint_as_float(weights.y) * x.y +
               __uint_as_float(weights.z) * x.z + __uint_as_float(weights.w) * x.w;
    }
    if (TYPE == WEIGHT_F16 || TYPE == WEIGHT_BF16) {
        float4 x = floats[2 * piece], y = floats[2 * piece + 1];
        return dot_pair<TYPE>(weights.x, x.x, x.y) + dot_pair<TYPE>(weights.y, x.z, x.w) +
               dot_pair<TYPE>(weights.z, y.x, y.y) + dot_pair<TYPE>(weights.w, y.z, y.w);
    }
    unsigned block = TYPE == WEIGHT_Q8_0 ? piece / 2 : piece;
    size_t input_block = first / QUANT_BLOCK + block;
    int sum = TYPE == WEIGHT_Q8_0 ? dot_bytes(flipped(weights), bytes[piece])
                                  : dot_bytes(nibbles(weights, 0), bytes[2 * piece]) +
                                        dot_bytes(nibbles(weights, 4), bytes[2 * piece + 1]) -
                                        8 * input.byte_sums[input_block];
    return (float)sum * from_half(scales[block]) * input.byte_scales[input_block];
}

/* One lane's share. Four loads are in flight before the first is used, and are marked as read only once. */
template <WeightType TYPE, unsigned WEIGHTS_PER_PIECE>
__device__ static inline float dot_share(const GpuMatrix &matrix, unsigned row, const GpuScratch &input,
                                         size_t first) {
    enum { AHEAD = 4 };
    unsigned pieces = matrix.columns / WEIGHTS_PER_PIECE, piece = threadIdx.x % WARP;
    const uint4 *weights = (const uint4 *)matrix.values + (size_t)row * pieces;
    const uint16_t *scales =
        TYPE > WEIGHT_BF16 ? matrix.scales + (size_t)row * (matrix.columns / QUANT_BLOCK) : NULL;
    float sum = 0;
    for (; piece + (AHEAD - 1) * WARP < pieces; piece += AHEAD * WARP) {
        uint4 loaded[AHEAD];
        for (unsigned i = 0; i < AHEAD; i++)
            loaded[i] = __ldcs(weights + piece + i * WARP);
        for (unsigned i = 0; i < AHEAD; i++)
            sum += dot_piece<TYPE>(loaded[i], scales, input, first, piece + i * WARP);
    }
    for (; piece < pieces; piece += WARP)
        sum += dot_piece<TYPE>(__ldcs(weights + piece), scales, input, first, piece);
    return sum;
}

#define DOT_CODED(NAME, name, id, bytes, scale_at, ...)                                                      \
    if (matrix.type == WEIGHT_##NAME)                                                                        \
        return warp_sum(dot_coded(Coding{__VA_ARGS__}, matrix, row, input, first));

__device__ static inline float dot_row(const GpuMatrix &matrix, unsigned row, const GpuScratch &input,
                                       size_t first) {
    switch (matrix.type) {
    case WEIGHT_F32:
        return warp_sum(dot_share<WEIGHT_F32, 4>(matrix, row, input, first));
    case WEIGHT_F16:
        return warp_sum(dot_share<WEIGHT_F16, 8>(matrix, row, input, first));
    case WEIGHT_BF16:
        return warp_sum(dot_share<WEIGHT_BF16, 8>(matrix, row, input, first));
    case WEIGHT_Q8_0:
        return warp_sum(dot_share<WEIGHT_Q8_0, 16>(matrix, row, input, first));
    case WEIGHT_Q4_0:
        return warp_sum(dot_share<WEIGHT_Q4_0, 32>(matrix, row, input, first));
    default:
        QUANT_TYPES(DOT_CODED)
        return 0;
    }
}

/* The matrices' rows are numbered through. Neighbouring blocks take the same rows for each token, and so
 * share them in the cache. Matrices are picked by constant indices, which keeps the arguments out of local
 * memory. */
__global__ static void multiply_rows(GpuProduct product) {
    unsigned token = blockIdx.x % product.tokens,
             row = blockIdx.x / product.tokens * ROWS_PER_BLOCK + threadIdx.x / WARP;
    GpuMatrix matrix = product.matrices[0];
    float *out = product.outs[0];
    if (product.mode != GPU_GATED && product.count > 1 && row >= matrix.rows) {
        row -= matrix.rows;
        matrix = product.matrices[1];
        out = product.outs[1];
        if (product.count > 2 && row >= matrix.rows) {
            row -= matrix.rows;
            matrix = product.matrices[2];
            out = product.outs[2];
        }
    }
    if (row >= matrix.rows)
        return;
    size_t first = token * padded(matrix.columns);
    float value = dot_row(matrix, row, product.scratch, first);
    if (product.mode == GPU_GATED)
        value = gated(value, dot_row(product.matrices[1], row, product.scratch, first));
    out += (size_t)token * matrix.rows + row;
    if (threadIdx.x % WARP == 0)
        *out = product.mode == GPU_ADD ? *out + value : value;
}

struct Expansion {
    GpuMatrix matrix;
    size_t first, count; /* weights */
    uint16_t *out;
};

#define EXPAND_CODED(NAME, name, id, bytes, scale_at, ...)                                                   \
    if (matrix.type == WEIGHT_##NAME)                                                                        \
        expand_coded(Coding{__VA_ARGS__}, matrix, at, weights);

__device__ static inline void weights_at(const GpuMatrix &matrix, size_t at, float *weights) {
    for (unsigned i = 0; matrix.type == WEIGHT_BF16 && i < GPU_ROW_STEP; i++)
        weights[i] = __uint_as_float((unsigned)((const uint16_t *)matrix.values)[at + i] << 16);
    QUANT_TYPES(EXPAND_CODED)
}

/* A thread writes eight weights at once. */
__global__ static void expand_weights(Expansion job) {
    size_t at = ((size_t)blockIdx.x * BLOCK_THREADS + threadIdx.x) * GPU_ROW_STEP;
    if (at >= job.count)
        return;
    float weights[GPU_ROW_STEP] = {0};
    weights_at(job.matrix, job.first + at, weights);
    unsigned pairs[GPU_ROW_STEP / 2];
    for (unsigned i = 0; i < GPU_ROW_STEP / 2; i++)
        pairs[i] = to_half(weights[2 * i]) | (unsigned)to_half(weights[2 * i + 1]) << 16;
    *(uint4 *)(job.out + at) = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
}

struct Gating {
    float *gate;
    const float *up;
    size_t count;
};

__global__ static void apply_gate(Gating job) {
    size_t at = (size_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (at < job.count)
        job.gate[at] = gated(job.gate[at], job.up[at]);
}

/* cuBLAS counts by columns, so our rows are its columns: out (rows x tokens) = weights transposed x input. */
static void multiply_by_blas(Gpu *gpu, const GpuProduct *product, const GpuMatrix &matrix, float *out) {
    const GpuScratch &scratch = product->scratch;
    bool floats = matrix.type == WEIGHT_F32, expands = !floats && matrix.type != WEIGHT_F16;
    const float one = 1, kept = product->mode == GPU_ADD ? 1.0F : 0.0F;
    size_t step = expands ? scratch.expanded_count / matrix.columns : matrix.rows;
    cudaDataType type = floats ? CUDA_R_32F : CUDA_R_16F;
    for (size_t row = 0; row < matrix.rows && !*gpu->failure; row += step) {
        size_t rows = matrix.rows - row < step ? matrix.rows - row : step, count = rows * matrix.columns;
        if (expands)
            launch(gpu, expand_weights, steps_of(count, BLOCK_THREADS * GPU_ROW_STEP), BLOCK_THREADS,
                   Expansion{matrix, row * matrix.columns, count, scratch.expanded});
        gpu_check_blas(
            gpu,
            cublasGemmEx(gpu->blas, CUBLAS_OP_T, CUBLAS_OP_N, (int)rows, (int)product->tokens,
                         (int)matrix.columns, &one, expands ? (const void *)scratch.expanded : matrix.values,
                         type, (int)matrix.columns, floats ? (const void *)scratch.floats : scratch.halves,
                         type, (int)padded(matrix.columns), &kept, out + row, CUDA_R_32F, (int)matrix.rows,
                         CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
            "multiplying");
    }
}

void gpu_multiply(Gpu *gpu, const GpuProduct *product) {
    const GpuMatrix *matrices = product->matrices;
    launch(gpu, prepare_input, dim3(product->tokens, steps_of(matrices->columns, BLOCK_THREADS)),
           BLOCK_THREADS, *product);
    size_t rows = 0;
    for (unsigned i = 0; i < (product->mode == GPU_GATED ? 1 : product->count); i++)
        rows += matrices[i].rows;
    if (product->tokens <= GPU_FEW_TOKENS) {
        launch(gpu, multiply_rows, steps_of(rows, ROWS_PER_BLOCK) * product->tokens, ROWS_PER_BLOCK * WARP,
               *product);
        return;
    }
    for (unsigned i = 0; i < product->count; i++)
        multiply_by_blas(gpu, product, matrices[i], product->outs[i]);
    if (product->mode == GPU_GATED)
        launch(gpu, apply_gate, steps_of(rows * product->tokens, BLOCK_THREADS), BLOCK_THREADS,
               Gating{product->outs[0], product->outs[1], rows * product->tokens});
}
