/* What the CUDA module's files share. Each kernel takes one struct, and is launched with cudaLaunchKernel
 * instead of the <<<>>> syntax, so that the same source also compiles as plain C++ for the tests. */
#pragma once

#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

extern "C" {
#include "engine/cuda/gpu.h"
}

enum { WARP = 32 };
#define WHOLE_WARP 0xFFFFFFFFU

struct Gpu {
    cudaStream_t stream;
    cublasHandle_t blas;
    cudaGraphExec_t graph;
    void **blocks;
    size_t block_count;
    char failure[400];
};

/* Each records `status` if it is the first failure, and returns true if nothing has failed so far. */
bool gpu_check(Gpu *gpu, cudaError_t status, const char *doing);
bool gpu_check_blas(Gpu *gpu, cublasStatus_t status, const char *doing);

void gpu_matmul(Gpu *gpu, const GpuMatmul *job);
void gpu_attend(Gpu *gpu, const GpuAttention *job);

template <class Arguments>
static inline void launch(Gpu *gpu, void (*kernel)(Arguments), dim3 blocks, unsigned threads,
                          Arguments arguments) {
    void *list[] = {&arguments};
    if (!*gpu->failure)
        gpu_check(gpu, cudaLaunchKernel(kernel, blocks, dim3(threads), list, 0, gpu->stream),
                  "launching a kernel");
}

__host__ __device__ static inline unsigned ceil_div(size_t count, unsigned step) {
    return (unsigned)((count + step - 1) / step);
}

/* Every lane of the warp must call these two, and every lane gets the result. */
__device__ static inline float warp_sum(float value) {
    for (int distance = WARP / 2; distance; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

__device__ static inline float warp_max(float value) {
    for (int distance = WARP / 2; distance; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

__device__ static inline float from_half(unsigned bits) {
    return __half2float(__ushort_as_half((unsigned short)bits));
}

/* Clamps to F16's finite range. Some models have larger activations, and an infinity would spread to every
 * result. */
__device__ static inline uint16_t to_half(float value) {
    return __half_as_ushort(__float2half(value > 65504.0F    ? 65504.0F
                                         : value < -65504.0F ? -65504.0F
                                                             : value));
}
