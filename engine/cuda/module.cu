/* The CUDA module's table of functions, and those that manage the device, its memory and its graphs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/cuda/module.cuh"

enum { OLDEST_CAPABILITY = 75 };

bool gpu_check(Gpu *gpu, cudaError_t status, const char *doing) {
    if (status != cudaSuccess && !*gpu->failure)
        snprintf(gpu->failure, sizeof gpu->failure, "%s: %s", doing, cudaGetErrorString(status));
    return !*gpu->failure;
}

bool gpu_check_blas(Gpu *gpu, cublasStatus_t status, const char *doing) {
    if (status != CUBLAS_STATUS_SUCCESS && !*gpu->failure)
        snprintf(gpu->failure, sizeof gpu->failure, "%s: %s", doing, cublasGetStatusString(status));
    return !*gpu->failure;
}

static bool describe(Gpu *gpu, GpuInfo *info) {
    int count = 0, clock_khz = 0, bus_bits = 0;
    cudaDeviceProp properties;
    /* Check for a driver first, because the runtime would report a missing driver as too old. */
    if (cudaDriverGetVersion(&info->driver) != cudaSuccess || !info->driver)
        snprintf(gpu->failure, sizeof gpu->failure, "there is no CUDA device: no NVIDIA driver is installed");
    if (*gpu->failure || !gpu_check(gpu, cudaGetDeviceCount(&count), "there is no CUDA device") ||
        !gpu_check(gpu, cudaGetDeviceProperties(&properties, 0), "reading the device"))
        return false;
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    memcpy(info->uuid, &properties.uuid, sizeof info->uuid);
    info->capability = 10 * properties.major + properties.minor;
    info->multiprocessors = properties.multiProcessorCount;
    cudaDeviceGetAttribute(&clock_khz, cudaDevAttrMemoryClockRate, 0);
    cudaDeviceGetAttribute(&bus_bits, cudaDevAttrGlobalMemoryBusWidth, 0);
    /* The memory makes two transfers in each clock cycle. */
    info->bandwidth_gbs = 2.0 * clock_khz * bus_bits / 8 / 1e6;
    if (info->capability < OLDEST_CAPABILITY)
        snprintf(gpu->failure, sizeof gpu->failure, "%s is older than Turing", info->name);
    return !*gpu->failure;
}

__global__ static void do_nothing(int) {
}

/* The kernels wait for each other only if they were compiled for Hopper or later, and a graph can hold
 * overlapping launches only from CUDA 12.3 on. */
static bool can_overlap(Gpu *gpu, const GpuInfo *info) {
    cudaFuncAttributes compiled;
    return gpu_check(gpu, cudaFuncGetAttributes(&compiled, do_nothing), "loading the kernels") &&
           compiled.ptxVersion >= 90 && info->driver >= 12030 && CUDART_VERSION >= 12030;
}

static Gpu *gpu_open(bool may_overlap, GpuInfo *info) {
    Gpu *gpu = (Gpu *)calloc(1, sizeof *gpu);
    if (!gpu)
        abort();
    *info = GpuInfo();
    if (describe(gpu, info) && gpu_check(gpu, cudaStreamCreate(&gpu->stream), "opening the device") &&
        gpu_check_blas(gpu, cublasCreate(&gpu->blas), "starting cuBLAS") &&
        gpu_check_blas(gpu, cublasGetVersion(gpu->blas, &info->blas), "starting cuBLAS"))
        gpu_check_blas(gpu, cublasSetStream(gpu->blas, gpu->stream), "starting cuBLAS");
    gpu->overlaps = info->overlaps = !*gpu->failure && can_overlap(gpu, info) && may_overlap;
    return gpu;
}

static const char *gpu_failure(const Gpu *gpu) {
    return *gpu->failure ? gpu->failure : NULL;
}

static size_t gpu_free_bytes(Gpu *gpu) {
    size_t free_bytes = 0, total_bytes = 0;
    gpu_check(gpu, cudaMemGetInfo(&free_bytes, &total_bytes), "reading the free memory");
    return free_bytes;
}

static void *gpu_allocate(Gpu *gpu, size_t bytes) {
    void *block = NULL;
    if (*gpu->failure || !gpu_check(gpu, cudaMalloc(&block, bytes), "allocating device memory"))
        return NULL;
    void **blocks = (void **)realloc(gpu->blocks, (gpu->block_count + 1) * sizeof *blocks);
    if (!blocks)
        abort();
    gpu->blocks = blocks;
    return blocks[gpu->block_count++] = block;
}

static void gpu_upload(Gpu *gpu, void *to, const void *from, size_t bytes) {
    if (!*gpu->failure && bytes)
        gpu_check(gpu, cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, gpu->stream),
                  "copying to the device");
}

static void gpu_download(Gpu *gpu, void *to, const void *from, size_t bytes) {
    if (!*gpu->failure && bytes)
        gpu_check(gpu, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, gpu->stream),
                  "copying from the device");
    if (!*gpu->failure)
        gpu_check(gpu, cudaStreamSynchronize(gpu->stream), "running the kernels");
}

static void gpu_copy(Gpu *gpu, void *to, const void *from, size_t bytes) {
    if (!*gpu->failure && bytes)
        gpu_check(gpu, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, gpu->stream),
                  "copying within the device");
}

static void gpu_begin_capture(Gpu *gpu) {
    if (!*gpu->failure)
        gpu_check(gpu, cudaStreamBeginCapture(gpu->stream, cudaStreamCaptureModeThreadLocal),
                  "recording a graph");
}

static void destroy_graph(Gpu *gpu, size_t graph) {
    if (gpu->graphs[graph])
        cudaGraphExecDestroy(gpu->graphs[graph]);
    gpu->graphs[graph] = NULL;
}

static void gpu_end_capture(Gpu *gpu, size_t graph) {
    cudaGraph_t captured = NULL;
    if (gpu_check(gpu, cudaStreamEndCapture(gpu->stream, &captured), "recording a graph")) {
        destroy_graph(gpu, graph);
        gpu_check(gpu, cudaGraphInstantiateWithFlags(&gpu->graphs[graph], captured, 0), "building a graph");
    }
    if (captured)
        cudaGraphDestroy(captured);
}

static void gpu_launch_graph(Gpu *gpu, size_t graph) {
    if (!*gpu->failure)
        gpu_check(gpu, cudaGraphLaunch(gpu->graphs[graph], gpu->stream), "launching a graph");
}

static void gpu_close(Gpu *gpu) {
    for (size_t graph = 0; graph < GPU_GRAPHS; graph++)
        destroy_graph(gpu, graph);
    if (gpu->blas)
        cublasDestroy(gpu->blas);
    for (size_t i = 0; i < gpu->block_count; i++)
        cudaFree(gpu->blocks[i]);
    if (gpu->stream)
        cudaStreamDestroy(gpu->stream);
    free(gpu->blocks);
    free(gpu);
}

extern "C" __attribute__((visibility("default"))) const GpuTable TOKPACE_GPU = {
    GPU_TABLE_VERSION, gpu_open,        gpu_failure,      gpu_free_bytes, gpu_allocate,          gpu_upload,
    gpu_download,      gpu_copy,        gpu_matmul,       gpu_attend,     gpu_add_and_normalise, gpu_route,
    gpu_begin_capture, gpu_end_capture, gpu_launch_graph, gpu_close};
