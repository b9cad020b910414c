#include "engine/cuda/device.h"

#include <dlfcn.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/host.h"
#include "common/base/text.h"

/* The driver gives out large blocks in steps of this size, and packs small ones. */
enum { LARGE_STEP = 2 << 20, SMALL_STEP = 512, STAGING_BYTES = 16 << 20 };

static char *module_path(void) {
    if (text_env(GPU_MODULE_VARIABLE))
        return path_absolute(text_env(GPU_MODULE_VARIABLE));
    char *self = host_program_path(), *folder = path_parent(self ? self : "."),
         *path = path_join(folder, GPU_MODULE);
    free(folder);
    free(self);
    return path;
}

/* It is never unloaded, since the CUDA runtime keeps threads and exit handlers in it. */
static bool load_module(Device *device, char *path, Error *err) {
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

bool device_open(Device *device, Error *err) {
    *device = (Device){0};
    char *path = module_path();
    bool ok = load_module(device, path, err);
    free(path);
    if (!ok)
        return false;
    device->gpu = device->table->open(&device->info);
    Buf identity = {0};
    buf_printf(&identity, "%s %d %d ", device->identity.hex, device->info.driver, device->info.blas);
    buf_add(&identity, device->info.uuid, sizeof device->info.uuid);
    device->identity = hash_bytes(identity.data, identity.length);
    buf_release(&identity);
    return device_check(device, err);
}

bool device_check(const Device *device, Error *err) {
    const char *failure = device->table->failure(device->gpu);
    return !failure || FAIL(err, "CUDA: %s", failure);
}

void *device_allocate(Device *device, size_t bytes) {
    device->counted_bytes += round_up(bytes, bytes > LARGE_STEP / 2 ? LARGE_STEP : SMALL_STEP);
    return device->counting ? NULL : device->table->allocate(device->gpu, bytes);
}

/* It waits, so that `from` may be reused. */
static void upload_now(Device *device, void *to, const void *from, size_t bytes) {
    device->table->upload(device->gpu, to, from, bytes);
    device->table->download(device->gpu, NULL, NULL, 0);
}

void *device_copy(Device *device, const void *from, size_t bytes) {
    void *copy = device_allocate(device, bytes);
    if (copy)
        upload_now(device, copy, from, bytes);
    return copy;
}

GpuMatrix device_copy_matrix(Device *device, const Tensor *tensor) {
    const WeightInfo *type = &WEIGHT_TYPES[tensor->type];
    size_t blocks = type->block_weights > 1 ? tensor->columns / type->block_weights : 0,
           scale_bytes = blocks * sizeof(uint16_t);
    size_t value_bytes = weight_row_bytes(tensor->type, tensor->columns) - scale_bytes,
           step = divide_up(STAGING_BYTES, value_bytes);
    uint8_t *values = device_allocate(device, tensor->rows * (value_bytes + scale_bytes));
    if (!values)
        return (GpuMatrix){0};
    uint8_t *scales = values + tensor->rows * value_bytes,
            *staged = xcalloc(MIN(step, tensor->rows), value_bytes + scale_bytes);
    for (size_t first = 0; first < tensor->rows; first += step) {
        size_t rows = MIN(step, tensor->rows - first), rest = type->block_bytes - sizeof(uint16_t);
        uint8_t *staged_scales = staged + rows * value_bytes;
        for (size_t row = 0; row < rows; row++) {
            const uint8_t *from = tensor_row(tensor, first + row);
            if (!blocks)
                memcpy(staged + row * value_bytes, from, value_bytes);
            for (size_t block = row * blocks; block < (row + 1) * blocks;
                 block++, from += type->block_bytes) {
                memcpy(staged_scales + block * sizeof(uint16_t), from, sizeof(uint16_t));
                memcpy(staged + block * rest, from + sizeof(uint16_t), rest);
            }
        }
        upload_now(device, values + first * value_bytes, staged, rows * value_bytes);
        upload_now(device, scales + first * scale_bytes, staged_scales, rows * scale_bytes);
    }
    free(staged);
    return (GpuMatrix){tensor->type, (uint32_t)tensor->rows, (uint32_t)tensor->columns, values,
                       blocks ? (const void *)scales : NULL};
}

float *device_copy_vector(Device *device, const Tensor *tensor) {
    float *values = xcalloc(tensor->columns, sizeof *values);
    WEIGHT_TYPES[tensor->type].decode(tensor->data, values, tensor->columns);
    float *copy = device_copy(device, values, tensor->columns * sizeof *values);
    free(values);
    return copy;
}

GpuScratch device_scratch(Device *device, size_t tokens, size_t columns, size_t weights) {
    size_t count = tokens * round_up(columns, QUANT_BLOCK);
    return (GpuScratch){.floats = device_allocate(device, count * sizeof(float)),
                        .halves = device_allocate(device, count * sizeof(uint16_t)),
                        .bytes = device_allocate(device, count),
                        .byte_scales = device_allocate(device, count / QUANT_BLOCK * sizeof(float)),
                        .byte_sums = device_allocate(device, count / QUANT_BLOCK * sizeof(int32_t)),
                        .expanded = device_allocate(device, weights * sizeof(uint16_t)),
                        .expanded_count = weights};
}

void device_close(Device *device) {
    if (device->gpu)
        device->table->close(device->gpu);
    *device = (Device){0};
}
