/* Emulates on the CPU the parts of CUDA that the module uses. The threads of a block are fibres, which switch
 * at shuffles and barriers. Device memory is on the heap, so AddressSanitizer sees every access, and it
 * starts filled with NaN.
 *
 * The emulation refuses what a device would refuse: a launch past the limits, a shuffle that a lane misses, a
 * copy outside device memory, and a wait or an allocation during graph capture. It also refuses a thread that
 * does not wait for the previous kernel. Two environment variables plant faults:
 *
 *   CUDA_ON_CPU_MIB     the size of the device's memory; 0 means that there is no device
 *   CUDA_ON_CPU_WRONG   if set, the tensor cores give wrong sums */
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
#define __global__
#define __forceinline__ inline
#define __device__
#define __host__
#define __shared__ static
#define __grid_constant__
#define __launch_bounds__(...)
#define CUDART_VERSION 13000

struct dim3 {
    unsigned x, y, z; /* NOLINT(misc-non-private-member-variables-in-classes): as in CUDA. */
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {
    }
};

/* These are aligned as on a device, so that UBSan finds a load that would fault there. */
struct alignas(8) uint2 {
    unsigned x, y;
};

struct alignas(8) float2 {
    float x, y;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

struct alignas(16) float4 {
    float x, y, z, w;
};

#define make_uint2(...) (uint2{__VA_ARGS__})
#define make_float2(...) (float2{__VA_ARGS__})
#define make_uint4(...) (uint4{__VA_ARGS__})
#define make_float4(...) (float4{__VA_ARGS__})

extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern const bool PLANTED_WRONG;

using std::max;
using std::min;

void __syncthreads();
void __syncwarp();
float __shfl_xor_sync(unsigned lanes, float value, int distance);

/* Only one thread runs at a time, so every access is atomic and in order. */
inline void __threadfence() {
}

inline unsigned atomicAdd(unsigned *at, unsigned value) {
    return std::exchange(*at, *at + value);
}

inline unsigned atomicInc(unsigned *at, unsigned last) {
    return std::exchange(*at, *at >= last ? 0 : *at + 1);
}

#define __ldcs(at) (*(at))
#define __ldcg(at) (*(at))
#define __expf expf
#define __sincosf(angle, sine, cosine) (*(sine) = sinf(angle), *(cosine) = cosf(angle))
#define __fdividef(a, b) ((a) / (b))
#define rsqrtf(value) (1 / sqrtf(value))

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    uint64_t bytes = (uint64_t)high << 32 | low;
    auto pick = [=](int place) {
        return (unsigned)(bytes >> 8 * (selectors >> 4 * place & 7) & 255) << 8 * place;
    };
    return pick(0) | pick(1) | pick(2) | pick(3);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* These stand in for engine/cuda/ptx.cuh. A prefetch is a read here, so that its range is checked. */
#define UNROLLED
#define UNROLLED_BY_8
#define NOT_UNROLLED
void mma_16x8x16(float *c, uint4 a, uint2 b);
void await_previous_kernel();

inline void prefetch_to_l2(const void *at) {
    (void)*(const volatile char *)at;
}

/* Waits until all 32 lanes have called this with the same `instruction`, which then runs once, on all their
 * `operands`. */
using WarpInstruction = void (*)(void *const *operands);
void run_in_warp(WarpInstruction instruction, void *operands);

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
    int major, minor, multiProcessorCount;
};

struct cudaFuncAttributes {
    int ptxVersion;
};

enum cudaLaunchAttributeID { cudaLaunchAttributeProgrammaticStreamSerialization = 6 };

struct cudaLaunchAttribute {
    cudaLaunchAttributeID id;
    struct {
        int programmaticStreamSerializationAllowed;
    } val;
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

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute *attrs;
    unsigned numAttrs;
};

template <class Kernel> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel /*kernel*/) {
    attributes->ptxVersion = 90;
    return cudaSuccess;
}

template <class Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Argument),
                               const Argument &argument) {
    static_assert(sizeof argument <= 4096, "a kernel's arguments are limited to 4 KiB");
    if (config->dynamicSmemBytes)
        return cudaErrorInvalidValue;
    return enqueue_grid(
        config->stream, [=] { kernel(argument); }, config->gridDim, config->blockDim);
}
