/* What the module's files share. Kernels take one struct and are launched through the runtime's function, so
 * the same source also builds as plain C++ for the tests. */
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

/* Each notes a failure, and returns whether there has been none so far. */
bool gpu_check(Gpu *gpu, cudaError_t status, const char *doing);
bool gpu_check_blas(Gpu *gpu, cublasStatus_t status, const char *doing);

void gpu_multiply(Gpu *gpu, const GpuProduct *product);
void gpu_attend(Gpu *gpu, const GpuAttention *job);

template <class Arguments>
static inline void launch(Gpu *gpu, void (*kernel)(Arguments), dim3 blocks, unsigned threads,
                          Arguments arguments) {
    void *list[] = {&arguments};
    if (!*gpu->failure)
        gpu_check(gpu, cudaLaunchKernel(kernel, blocks, dim3(threads), list, 0, gpu->stream),
                  "launching a kernel");
}

__host__ __device__ static inline unsigned steps_of(size_t count, unsigned step) {
    return (unsigned)((count + step - 1) / step);
}

/* Every lane must call these, and every lane gets the result. */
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

/* Some models have activations beyond F16's range, and an infinity would spread. */
__device__ static inline uint16_t to_half(float value) {
    return __half_as_ushort(__float2half(value > 65504.0F    ? 65504.0F
                                         : value < -65504.0F ? -65504.0F
                                                             : value));
}
