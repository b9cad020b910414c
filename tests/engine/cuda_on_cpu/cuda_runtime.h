/* Emulates on the CPU the parts of CUDA that the module uses. The threads of a block are fibres, which switch
 * at shuffles and barriers. Device memory is on the heap, so AddressSanitizer sees every access, and it
 * starts filled with NaN.
 *
 * The emulation refuses what a device would refuse: a launch past the limits, a shuffle that a lane misses, a
 * copy outside device memory, and a wait or an allocation during graph capture. Two environment variables
 * plant faults:
 *
 *   CUDA_ON_CPU_MIB     the size of the device's memory; 0 means that there is no device
 *   CUDA_ON_CPU_WRONG   if set, __dp4a gives wrong sums */
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
#define __global__
#define __forceinline__ inline
#define __device__
#define __host__
#define __shared__ static
#define __launch_bounds__(threads)

struct dim3 {
    unsigned x, y, z; /* NOLINT(misc-non-private-member-variables-in-classes): as in CUDA. */
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {
    }
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

struct alignas(16) float4 {
    float x, y, z, w;
};

extern dim3 threadIdx, blockIdx, blockDim;
extern const bool PLANTED_WRONG;

void __syncthreads();
float __shfl_xor_sync(unsigned lanes, float value, int distance);

inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) {
    return {x, y, z, w};
}

inline uint4 __ldcs(const uint4 *at) {
    return *at;
}

inline float __uint_as_float(unsigned bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline int __dp4a(int a, int b, int sum) {
    for (int shift = PLANTED_WRONG ? 8 : 0; shift < 32; shift += 8)
        sum += (int8_t)(a >> shift) * (int8_t)(b >> shift);
    return sum;
}
/* NOLINTEND(bugprone-reserved-identifier) */

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorNoDevice,
    cudaErrorStreamCaptureUnsupported
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaDeviceAttr { cudaDevAttrMemoryClockRate, cudaDevAttrGlobalMemoryBusWidth };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };
enum cudaDataType { CUDA_R_32F, CUDA_R_16F };

struct cudaDeviceProp {
    char name[256], uuid[16];
    int major, minor;
};

using KernelList = std::vector<std::function<void()>>;
using cudaGraph_t = KernelList *;
using cudaGraphExec_t = KernelList *;

struct Stream {
    KernelList *capture;
};
using cudaStream_t = Stream *;

const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device);
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
cudaError_t cudaMalloc(void **block, size_t bytes);
cudaError_t cudaFree(void *block);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaStreamCreate(cudaStream_t *stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
#define cudaGraphExecDestroy cudaGraphDestroy

void run_grid(const std::function<void()> &kernel, dim3 blocks, unsigned threads);
cudaError_t enqueue_grid(cudaStream_t stream, const std::function<void()> &kernel, dim3 grid, dim3 threads);

template <class Arguments>
cudaError_t cudaLaunchKernel(void (*kernel)(Arguments), dim3 blocks, dim3 threads, void **list,
                             size_t shared_bytes, cudaStream_t stream) {
    Arguments arguments = *(Arguments *)list[0];
    return shared_bytes ? cudaErrorInvalidValue
                        : enqueue_grid(
                              stream, [=] { kernel(arguments); }, blocks, threads);
}
