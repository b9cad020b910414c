/* The matmul on the GPU. With a few tokens the time goes to reading the weights, so each warp takes one row,
 * unpacks it in registers, and multiplies it by int8 activations as the CPU does. With more tokens the
 * weights are dequantised to F16 for cuBLAS, which sums in F32. */
#include "engine/cuda/quantised.cuh"

enum { BLOCK_THREADS = 256, BLOCK_WARPS = BLOCK_THREADS / WARP };
/* Small thread blocks finish close together, so the last wave of blocks leaves little of the device idle. */
enum { ROWS_PER_BLOCK = 4 };

__host__ __device__ static inline size_t padded(unsigned columns) {
    return (size_t)ceil_div(columns, QUANT_BLOCK) * QUANT_BLOCK;
}

__device__ static inline float swiglu(float gate, float up) {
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

/* Normalises and quantises the input. Each thread block handles part of one token's row, and each warp one
 * block of 32 activations. Every thread block computes the row's norm again, which costs less than launching
 * another kernel. */
__global__ static void prepare_input(GpuMatmul job) {
    unsigned token = blockIdx.x, columns = job.matrices[0].columns,
             column = blockIdx.y * BLOCK_THREADS + threadIdx.x;
    const float *row = job.input + (size_t)(job.input_rows ? job.input_rows[token] : token) * columns;
    float value = column < columns ? row[column] : 0;
    if (job.norm) {
        float squares = 0;
        for (unsigned i = threadIdx.x; i < columns; i += BLOCK_THREADS)
            squares += row[i] * row[i];
        float scale = 1 / sqrtf(block_sum(squares) / (float)columns + job.epsilon);
        value = column < columns ? value * scale * job.norm[column] : 0;
    }
    if (column >= padded(columns))
        return;
    float largest = warp_max(fabsf(value)), rounded = largest > 1e-30F ? rintf(value * (127 / largest)) : 0,
          sum = warp_sum(rounded);
    const GpuScratch &scratch = job.scratch;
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

__device__ static inline uint4 to_signed(uint4 quants) {
    const unsigned signs = 0x80808080U;
    return make_uint4(quants.x ^ signs, quants.y ^ signs, quants.z ^ signs, quants.w ^ signs);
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

/* Returns the dot product for piece number `piece` of a row; a piece is 16 bytes of weights. `first` is the
 * index in `input` where the token's activations start. */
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
    int sum = TYPE == WEIGHT_Q8_0 ? dot_bytes(to_signed(weights), bytes[piece])
                                  : dot_bytes(nibbles(weights, 0), bytes[2 * piece]) +
                                        dot_bytes(nibbles(weights, 4), bytes[2 * piece + 1]) -
                                        8 * input.byte_sums[input_block];
    return (float)sum * from_half(scales[block]) * input.byte_scales[input_block];
}

/* Returns one lane's part of a row's dot product. Four loads are issued before the first is used. __ldcs
 * tells the cache that the weights are read only once. */
template <WeightType TYPE, unsigned WEIGHTS_PER_PIECE>
__device__ static inline float dot_lane(const GpuMatrix &matrix, unsigned row, const GpuScratch &input,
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

#define DOT_QUANTISED(NAME, name, id, bytes, scale_offset, ...)                                              \
    if (matrix.type == WEIGHT_##NAME)                                                                        \
        return warp_sum(dot_quantised(QuantFormat{__VA_ARGS__}, matrix, row, input, first));

__device__ static inline float dot_row(const GpuMatrix &matrix, unsigned row, const GpuScratch &input,
                                       size_t first) {
    switch (matrix.type) {
    case WEIGHT_F32:
        return warp_sum(dot_lane<WEIGHT_F32, 4>(matrix, row, input, first));
    case WEIGHT_F16:
        return warp_sum(dot_lane<WEIGHT_F16, 8>(matrix, row, input, first));
    case WEIGHT_BF16:
        return warp_sum(dot_lane<WEIGHT_BF16, 8>(matrix, row, input, first));
    case WEIGHT_Q8_0:
        return warp_sum(dot_lane<WEIGHT_Q8_0, 16>(matrix, row, input, first));
    case WEIGHT_Q4_0:
        return warp_sum(dot_lane<WEIGHT_Q4_0, 32>(matrix, row, input, first));
    default:
        QUANT_TYPES(DOT_QUANTISED)
        return 0;
    }
}

/* Each warp computes one row for one token; the rows of all the matrices are numbered consecutively.
 * Neighbouring thread blocks take the same rows for different tokens, so they find the weights in the cache.
 * The matrices are selected with constant indices, because a variable index would copy the arguments to local
 * memory. */
__global__ static void matmul_rows(GpuMatmul job) {
    unsigned token = blockIdx.x % job.tokens,
             row = blockIdx.x / job.tokens * ROWS_PER_BLOCK + threadIdx.x / WARP;
    GpuMatrix matrix = job.matrices[0];
    float *out = job.outs[0];
    if (job.mode != GPU_SWIGLU && job.count > 1 && row >= matrix.rows) {
        row -= matrix.rows;
        matrix = job.matrices[1];
        out = job.outs[1];
        if (job.count > 2 && row >= matrix.rows) {
            row -= matrix.rows;
            matrix = job.matrices[2];
            out = job.outs[2];
        }
    }
    if (row >= matrix.rows)
        return;
    size_t first = token * padded(matrix.columns);
    float value = dot_row(matrix, row, job.scratch, first);
    if (job.mode == GPU_SWIGLU)
        value = swiglu(value, dot_row(job.matrices[1], row, job.scratch, first));
    out += (size_t)token * matrix.rows + row;
    if (threadIdx.x % WARP == 0)
        *out = job.mode == GPU_ADD ? *out + value : value;
}

struct DequantizeJob {
    GpuMatrix matrix;
    size_t first, count; /* in weights */
    uint16_t *out;
};

#define DEQUANTIZE(NAME, name, id, bytes, scale_offset, ...)                                                 \
    if (matrix.type == WEIGHT_##NAME)                                                                        \
        dequantize_weights(QuantFormat{__VA_ARGS__}, matrix, at, weights);

__device__ static inline void weights_at(const GpuMatrix &matrix, size_t at, float *weights) {
    for (unsigned i = 0; matrix.type == WEIGHT_BF16 && i < GPU_ROW_STEP; i++)
        weights[i] = __uint_as_float((unsigned)((const uint16_t *)matrix.values)[at + i] << 16);
    QUANT_TYPES(DEQUANTIZE)
}

/* Each thread writes eight weights in one store. */
__global__ static void dequantize_to_f16(DequantizeJob job) {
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

struct SwigluJob {
    float *gate;
    const float *up;
    size_t count;
};

__global__ static void apply_swiglu(SwigluJob job) {
    size_t at = (size_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (at < job.count)
        job.gate[at] = swiglu(job.gate[at], job.up[at]);
}

/* cuBLAS is column-major, so it sees our matrices transposed. It computes out (rows x tokens) =
 * transpose(weights) x input. */
static void matmul_cublas(Gpu *gpu, const GpuMatmul *job, const GpuMatrix &matrix, float *out) {
    const GpuScratch &scratch = job->scratch;
    bool floats = matrix.type == WEIGHT_F32, dequantizes = !floats && matrix.type != WEIGHT_F16;
    const float one = 1, beta = job->mode == GPU_ADD ? 1.0F : 0.0F;
    size_t step = dequantizes ? scratch.dequantized_count / matrix.columns : matrix.rows;
    cudaDataType type = floats ? CUDA_R_32F : CUDA_R_16F;
    for (size_t row = 0; row < matrix.rows && !*gpu->failure; row += step) {
        size_t rows = matrix.rows - row < step ? matrix.rows - row : step, count = rows * matrix.columns;
        if (dequantizes)
            launch(gpu, dequantize_to_f16, ceil_div(count, BLOCK_THREADS * GPU_ROW_STEP), BLOCK_THREADS,
                   DequantizeJob{matrix, row * matrix.columns, count, scratch.dequantized});
        gpu_check_blas(
            gpu,
            cublasGemmEx(
                gpu->blas, CUBLAS_OP_T, CUBLAS_OP_N, (int)rows, (int)job->tokens, (int)matrix.columns, &one,
                dequantizes ? (const void *)scratch.dequantized : matrix.values, type, (int)matrix.columns,
                floats ? (const void *)scratch.floats : scratch.halves, type, (int)padded(matrix.columns),
                &beta, out + row, CUDA_R_32F, (int)matrix.rows, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
            "multiplying");
    }
}

void gpu_matmul(Gpu *gpu, const GpuMatmul *job) {
    const GpuMatrix *matrices = job->matrices;
    launch(gpu, prepare_input, dim3(job->tokens, ceil_div(matrices->columns, BLOCK_THREADS)), BLOCK_THREADS,
           *job);
    size_t rows = 0;
    for (unsigned i = 0; i < (job->mode == GPU_SWIGLU ? 1 : job->count); i++)
        rows += matrices[i].rows;
    if (job->tokens <= GPU_FEW_TOKENS) {
        launch(gpu, matmul_rows, ceil_div(rows, ROWS_PER_BLOCK) * job->tokens, ROWS_PER_BLOCK * WARP, *job);
        return;
    }
    for (unsigned i = 0; i < job->count; i++)
        matmul_cublas(gpu, job, matrices[i], job->outs[i]);
    if (job->mode == GPU_SWIGLU)
        launch(gpu, apply_swiglu, ceil_div(rows * job->tokens, BLOCK_THREADS), BLOCK_THREADS,
               SwigluJob{job->outs[0], job->outs[1], rows * job->tokens});
}
