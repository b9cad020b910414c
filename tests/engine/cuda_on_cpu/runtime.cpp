/* Implements the emulated calls of the CUDA runtime and of cuBLAS. */
#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <map>

const bool PLANTED_WRONG = getenv("CUDA_ON_CPU_WRONG");

namespace {

std::map<const char *, size_t> blocks;
size_t used_bytes;
bool capture;

size_t capacity() {
    const char *mib = getenv("CUDA_ON_CPU_MIB");
    return (mib ? strtoul(mib, nullptr, 10) : 4096) << 20;
}

bool is_on_device(const void *at, size_t bytes) {
    auto block = blocks.upper_bound((const char *)at);
    return block != blocks.begin() && (--block, (const char *)at + bytes <= block->first + block->second);
}

float element(const void *matrix, cudaDataType type, size_t at) {
    return type == CUDA_R_32F ? ((const float *)matrix)[at] : f16_to_float(((const uint16_t *)matrix)[at]);
}

/* Returns a column-major matrix, or its transpose, as floats in row-major order. */
std::vector<float> rows_of(const void *matrix, cudaDataType type, size_t rows, size_t columns, size_t step,
                           bool transposed) {
    std::vector<float> values(rows * columns);
    for (size_t at = 0; at < values.size(); at++)
        values[at] =
            element(matrix, type,
                    transposed ? at / columns * step + at % columns : at % columns * step + at / columns);
    return values;
}

} // namespace

const char *cudaGetErrorString(cudaError_t status) {
    static const char *const TEXTS[] = {"no error", "invalid argument", "out of memory",
                                        "no CUDA-capable device is detected",
                                        "not permitted while capturing"};
    return TEXTS[status];
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = 13000;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    return (*count = capacity() > 0) ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
    *properties = {"a stand-in on the CPU", {(char)PLANTED_WRONG}, 9, 0, 4};
    return device ? cudaErrorInvalidValue : cudaSuccess;
}

/* These make a bandwidth of 64 GB/s. */
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    *value = attribute == cudaDevAttrMemoryClockRate ? 1000000 : 256;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *free_bytes = (*total_bytes = capacity()) - used_bytes;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **block, size_t bytes) {
    if (capture)
        return cudaErrorStreamCaptureUnsupported;
    if (used_bytes + bytes > capacity() || posix_memalign(block, 256, bytes))
        return cudaErrorMemoryAllocation;
    memset(*block, 0xFF, bytes);
    used_bytes += blocks[(const char *)*block] = bytes;
    return cudaSuccess;
}

cudaError_t cudaFree(void *block) {
    used_bytes -= blocks.at((const char *)block);
    blocks.erase((const char *)block);
    free(block);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    bool to_fits = kind == cudaMemcpyDeviceToHost ? !is_on_device(to, 1) : is_on_device(to, bytes),
         from_fits = kind == cudaMemcpyHostToDevice ? !is_on_device(from, 1) : is_on_device(from, bytes);
    if (!to_fits || !from_fits)
        return cudaErrorInvalidValue;
    memcpy(to, from, bytes);
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    *stream = new Stream();
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return stream->capture ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    stream->capture = new KernelList();
    capture = true;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = stream->capture;
    stream->capture = nullptr;
    capture = false;
    return *graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph, unsigned long long) {
    *runnable = new KernelList(*graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    if (!graph)
        return cudaErrorInvalidValue;
    for (const auto &step : *graph)
        step();
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t enqueue_grid(cudaStream_t stream, const std::function<void()> &kernel, dim3 grid, dim3 threads) {
    if (!grid.x || !grid.y || !grid.z || grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535 ||
        threads.y * threads.z != 1 || !threads.x || threads.x > 1024)
        return cudaErrorInvalidValue;
    if (stream->capture)
        stream->capture->emplace_back([=] { run_grid(kernel, grid, threads.x); });
    else
        run_grid(kernel, grid, threads.x);
    return cudaSuccess;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return status ? "an unsupported value was passed" : "success";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = new cudaStream_t();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int *version) {
    *version = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    *handle = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m,
                            int n, int k, const void *alpha, const void *a, cudaDataType a_type, int a_step,
                            const void *b, cudaDataType b_type, int b_step, const void *beta, void *c,
                            cudaDataType c_type, int c_step, cublasComputeType_t, cublasGemmAlgo_t) {
    if (!*handle || (*handle)->capture || a_type != b_type || c_type != CUDA_R_32F ||
        a_step < (a_op ? k : m) || b_step < (b_op ? n : k) || c_step < m || !is_on_device(a, 1) ||
        !is_on_device(b, 1) || !is_on_device(c, 1))
        return CUBLAS_STATUS_INVALID_VALUE;
    std::vector<float> left = rows_of(a, a_type, m, k, a_step, a_op),
                       right = rows_of(b, b_type, n, k, b_step, !b_op);
    for (size_t column = 0; column < (size_t)n; column++)
        for (size_t row = 0; row < (size_t)m; row++) {
            float sum = 0, kept = *(const float *)beta, *out = (float *)c + column * c_step + row;
            for (size_t i = 0; i < (size_t)k; i++)
                sum += left[row * k + i] * right[column * k + i];
            *out = *(const float *)alpha * sum + (kept == 0 ? 0 : kept * *out);
        }
    return CUBLAS_STATUS_SUCCESS;
}
