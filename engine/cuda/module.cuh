/* What the CUDA module's files share. Each kernel takes one struct, and is launched by a function instead of
 * the <<<>>> syntax, so that the same source also compiles as plain C++ for the tests. The files are compiled
 * together as one unit. */
#pragma once

#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

extern "C" {
#include "engine/cuda/gpu.h"
}
#ifdef __CUDACC__
#include "engine/cuda/ptx.cuh"
#endif

#define DEVICE_INLINE __device__ static __forceinline__
/* This lets a kernel index the arrays in its argument without first copying them to local memory. */
#define KERNEL_ARGUMENT const __grid_constant__

/* A chunk is eight F16 values, which are one load of 16 bytes. A quad is four neighbouring lanes, which hold
 * one row of the tensor cores' operands between them. */
enum { WARP = 32, QUAD = 4, QUADS = WARP / QUAD, CHUNK = GPU_ROW_STEP };
#define WHOLE_WARP 0xFFFFFFFFU

struct Gpu {
    cudaStream_t stream;
    cublasHandle_t blas;
    bool overlaps;
    cudaGraphExec_t graphs[GPU_GRAPHS];
    void **blocks;
    size_t block_count;
    char failure[400];
};

/* Each records `status` if it is the first failure, and returns true if nothing has failed so far. */
bool gpu_check(Gpu *gpu, cudaError_t status, const char *doing);
bool gpu_check_blas(Gpu *gpu, cublasStatus_t status, const char *doing);

void gpu_matmul(Gpu *gpu, const GpuMatmul *job);
void gpu_attend(Gpu *gpu, const GpuAttention *job);
void gpu_add_and_normalise(Gpu *gpu, const GpuResidual *job);
void gpu_route(Gpu *gpu, const GpuRoute *job);

/* The two halves of a matmul that one kernel cannot do. The first stores the `products`, and the second turns
 * those into what the job's mode asks for. */
void gpu_multiply_with_cublas(Gpu *gpu, const GpuMatmul *job);
void gpu_finish_products(Gpu *gpu, const GpuMatmul *job);

template <class Argument>
static inline void launch(Gpu *gpu, void (*kernel)(Argument), dim3 blocks, unsigned threads,
                          const Argument &argument) {
    cudaLaunchAttribute overlap = {};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {blocks, dim3(threads), 0, gpu->stream, &overlap, gpu->overlaps ? 1U : 0U};
    if (!*gpu->failure)
        gpu_check(gpu, cudaLaunchKernelEx(&config, kernel, argument), "launching a kernel");
}

template <class Count> __host__ __device__ static inline unsigned ceil_div(Count count, unsigned step) {
    return (unsigned)((count + step - 1) / step);
}

/* Every lane of the warp must call these two. Each gets the result for its own LANES neighbours. */
template <int LANES = WARP> DEVICE_INLINE float warp_sum(float value) {
    for (int distance = LANES / 2; distance; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

template <int LANES = WARP> DEVICE_INLINE float warp_max(float value) {
    for (int distance = LANES / 2; distance; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

DEVICE_INLINE float from_half(unsigned bits) {
    return __half2float(__ushort_as_half((unsigned short)bits));
}

DEVICE_INLINE unsigned bits_of(__half2 pair) {
    unsigned bits;
    memcpy(&bits, &pair, sizeof bits);
    return bits;
}

/* Clamps to F16's finite range. Some models have larger activations, and an infinity would spread to every
 * result. A NaN stays a NaN. */
DEVICE_INLINE float clamp_to_half(float value) {
    return value > 65504.0F ? 65504.0F : value < -65504.0F ? -65504.0F : value;
}

DEVICE_INLINE unsigned to_halves(float first, float second) {
    return bits_of(__floats2half2_rn(clamp_to_half(first), clamp_to_half(second)));
}

/* ptxas saves registers by moving each load down to its first use, and then the loads wait for the memory one
 * after another. It moves none across this. Every lane of the warp must call it. */
DEVICE_INLINE void issue_loads() {
    __syncwarp();
}

/* Adds to `sums` the dot products of 16 rows with 8 columns, over 32 elements. Quad G gives the rows G
 * (`upper`) and G + 8 (`lower`), and the column G. The order of a sum's terms is free, so each lane may give
 * any chunk, if it gives the same one of all three. The operands therefore need no shared memory. */
DEVICE_INLINE void mma_chunks(float *sums, uint4 upper, uint4 lower, uint4 column) {
    mma_16x8x16(sums, make_uint4(upper.x, lower.x, upper.y, lower.y), make_uint2(column.x, column.y));
    mma_16x8x16(sums, make_uint4(upper.z, lower.z, upper.w, lower.w), make_uint2(column.z, column.w));
}

/* Fetches the share of thread block number `block`, out of `blocks`. The L2 cache fetches 64 bytes at a
 * time. */
DEVICE_INLINE void prefetch_share(GpuPrefetch range, size_t block, size_t blocks) {
    NOT_UNROLLED
    for (size_t at = (block * blockDim.x + threadIdx.x) * 64; at < range.bytes;
         at += blocks * blockDim.x * 64)
        prefetch_to_l2(range.start + at);
}
