/* Loads the CUDA module, and manages the device's memory through it. */
#include "engine/cuda/device.h"

#include <dlfcn.h>

#include "common/os/file.h"
#include "common/os/file_hash.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The driver rounds large allocations up to LARGE_STEP, and small ones to SMALL_STEP. */
enum { LARGE_STEP = 2 << 20, SMALL_STEP = 512 };

/* The module is beside the program in a build folder, and in lib/tokpace once installed. */
static char *module_path(void) {
    const char *named = text_env(GPU_MODULE_VARIABLE);
    if (named)
        return path_absolute(named);
    char *beside = host_path_beside_program(GPU_MODULE),
         *installed = host_path_beside_program("../lib/tokpace/" GPU_MODULE);
    bool is_installed = !file_exists(beside) && file_exists(installed);
    free(is_installed ? beside : installed);
    return is_installed ? installed : beside;
}

/* The module is never unloaded, because the CUDA runtime keeps threads and exit handlers in it. */
static bool load_module(CudaDevice *device, char *path, Error *err) {
    if (!file_exists(path))
        return FAIL(err, "this build has no CUDA back end: %s is built only where nvcc is found", path);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!module)
        return FAIL(err, "cannot load the CUDA back end: %s", dlerror());
    const GpuTable *table = dlsym(module, GPU_TABLE_SYMBOL);
    if (!table || table->version != GPU_TABLE_VERSION)
        return FAIL(err, "%s is not the CUDA back end of this tokpace-engine", path);
    device->table = table;
    return hash_files(&(Strings){&path, 1}, &device->identity, err);
}

bool device_open(CudaDevice *device, Error *err) {
    *device = (CudaDevice){0};
    const char *overlap = text_env(GPU_OVERLAP_VARIABLE);
    if (overlap && !text_same_name(overlap, "on") && !text_same_name(overlap, "off"))
        return FAIL(err, GPU_OVERLAP_VARIABLE ": expected on or off, not '%.40s'", overlap);
    char *path = module_path();
    bool ok = load_module(device, path, err);
    free(path);
    if (!ok)
        return false;
    device->gpu = device->table->open(!overlap || text_same_name(overlap, "on"), &device->info);
    Buf identity = {0};
    buf_printf(&identity, "%s %d %d %d ", device->identity.hex, device->info.driver, device->info.blas,
               device->info.overlaps);
    buf_add(&identity, device->info.uuid, sizeof device->info.uuid);
    device->identity = hash_bytes(identity.data, identity.length);
    buf_release(&identity);
    return device_check(device, err);
}

bool device_check(const CudaDevice *device, Error *err) {
    const char *failure = device->table->failure(device->gpu);
    return !failure || FAIL(err, "CUDA: %s", failure);
}

void *device_allocate(CudaDevice *device, size_t bytes) {
    device->counted_bytes += round_up(bytes, bytes > LARGE_STEP / 2 ? LARGE_STEP : SMALL_STEP);
    return device->dry_run ? NULL : device->table->allocate(device->gpu, bytes);
}

/* An empty download copies nothing, but waits as any other does. */
void device_wait(const CudaDevice *device) {
    device->table->download(device->gpu, NULL, NULL, 0);
}

void device_upload_now(const CudaDevice *device, void *to, const void *from, size_t bytes) {
    device->table->upload(device->gpu, to, from, bytes);
    device_wait(device);
}

void *device_copy(CudaDevice *device, const void *from, size_t bytes) {
    void *copy = device_allocate(device, bytes);
    if (copy)
        device_upload_now(device, copy, from, bytes);
    return copy;
}

void *device_zeros(CudaDevice *device, size_t bytes) {
    void *zeros = xcalloc(bytes, 1), *copy = device_copy(device, zeros, bytes);
    free(zeros);
    return copy;
}

float *device_copy_vector(CudaDevice *device, const Tensor *tensor) {
    float *values = xcalloc(tensor->columns, sizeof *values);
    tensor_decode_vector(tensor, values);
    float *copy = device_copy(device, values, tensor->columns * sizeof *values);
    free(values);
    return copy;
}

GpuRouting device_routing(CudaDevice *device, size_t n_experts, size_t n_used, size_t tokens) {
    GpuRouting routing = {.n_experts = (uint32_t)n_experts, .n_used = (uint32_t)n_used};
    if (!n_experts)
        return routing;
    routing.weights = device_allocate(device, tokens * n_used * sizeof *routing.weights);
    routing.members = device_allocate(device, tokens * n_experts * sizeof *routing.members);
    routing.tiles =
        device_allocate(device, gpu_expert_tiles(&routing, (uint32_t)tokens) * sizeof *routing.tiles);
    return routing;
}

uint32_t gpu_find_runs(const GpuTokenPosition *positions, uint32_t tokens, GpuRun *runs) {
    uint32_t count = 0;
    for (uint32_t token = 0; token < tokens; token++) {
        if (!token || runs[count - 1].count == GPU_LONGEST_RUN ||
            positions[token].sequence != positions[token - 1].sequence ||
            positions[token].position != positions[token - 1].position + 1)
            runs[count++] = (GpuRun){token, 0};
        runs[count - 1].count++;
    }
    return count;
}

void device_close(CudaDevice *device) {
    if (device->gpu)
        device->table->close(device->gpu);
    *device = (CudaDevice){0};
}
