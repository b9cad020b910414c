/* Loads the CUDA module, and copies tensors to the device in the layout that its kernels read. */
#include "engine/cuda/device.h"

#include <dlfcn.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/file_hash.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The driver rounds large allocations up to LARGE_STEP, and small ones to SMALL_STEP. */
enum { LARGE_STEP = 2 << 20, SMALL_STEP = 512, STAGING_BYTES = 16 << 20 };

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

bool device_check(const CudaDevice *device, Error *err) {
    const char *failure = device->table->failure(device->gpu);
    return !failure || FAIL(err, "CUDA: %s", failure);
}

void *device_allocate(CudaDevice *device, size_t bytes) {
    device->counted_bytes += round_up(bytes, bytes > LARGE_STEP / 2 ? LARGE_STEP : SMALL_STEP);
    return device->dry_run ? NULL : device->table->allocate(device->gpu, bytes);
}

/* Uploads and waits, so that the caller may reuse `from`. The empty download is what waits. */
static void upload_now(CudaDevice *device, void *to, const void *from, size_t bytes) {
    device->table->upload(device->gpu, to, from, bytes);
    device->table->download(device->gpu, NULL, NULL, 0);
}

void *device_copy(CudaDevice *device, const void *from, size_t bytes) {
    void *copy = device_allocate(device, bytes);
    if (copy)
        upload_now(device, copy, from, bytes);
    return copy;
}

/* The arrays of a GpuMatrix, in the order of its members. */
enum { VALUES, HIGH_PLANES, SCALES, GROUP_SCALES, ARRAY_COUNT };

static void put(uint8_t **to, const void *from, size_t bytes) {
    memcpy(*to, from, bytes);
    *to += bytes;
}

/* Appends one row to each of the staging arrays in `to`, and advances those pointers. */
static void stage_row(const Tensor *tensor, size_t row, uint8_t *to[ARRAY_COUNT]) {
    const WeightInfo *type = &WEIGHT_TYPES[tensor->type];
    const QuantFormat format = type->format;
    const uint8_t *from = tensor_row(tensor, row),
                  *end = from + weight_row_bytes(tensor->type, tensor->columns);
    if (!weight_is_quantised(tensor->type)) {
        put(&to[VALUES], from, (size_t)(end - from));
        return;
    }
    for (; from < end; from += type->block_bytes) {
        SuperBlock super_block = {0};
        type->read_super_block(from, &super_block);
        put(&to[SCALES], (uint16_t[]){super_block.scale, super_block.min},
            quant_terms(format) * sizeof(uint16_t));
        for (size_t group = 0; group < quant_scaled_groups(format); group++)
            put(&to[GROUP_SCALES], (int8_t[]){super_block.group_scales[group], super_block.group_mins[group]},
                quant_terms(format));
        for (size_t at = 0; at < format.super_block_size; at += QUANT_BLOCK) {
            uint32_t steps[BLOCK_STEPS], words[BLOCK_STEPS];
            memcpy(steps, super_block.quants + at, sizeof steps);
            quant_pack_block(format, steps, words);
            put(&to[VALUES], words, format.low_bits * sizeof *words);
            put(&to[HIGH_PLANES], words + format.low_bits, format.high_bits * sizeof *words);
        }
    }
}

GpuMatrix device_copy_matrix(CudaDevice *device, const Tensor *tensor) {
    const QuantFormat format = WEIGHT_TYPES[tensor->type].format;
    size_t terms =
               format.super_block_size ? tensor->columns / format.super_block_size * quant_terms(format) : 0,
           row_bytes = 0;
    const size_t sizes[ARRAY_COUNT] = {format.super_block_size
                                           ? tensor->columns * format.low_bits / 8
                                           : weight_row_bytes(tensor->type, tensor->columns),
                                       tensor->columns * format.high_bits / 8, terms * sizeof(uint16_t),
                                       terms * quant_scaled_groups(format)};
    size_t starts[ARRAY_COUNT];
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        starts[i] = row_bytes;
        row_bytes += sizes[i];
    }
    uint8_t *memory = device_allocate(device, tensor->rows * row_bytes);
    if (!memory)
        return (GpuMatrix){0};
    size_t step = MIN(divide_up(STAGING_BYTES, row_bytes), tensor->rows);
    uint8_t *staged = xcalloc(step, row_bytes);
    for (size_t first = 0; first < tensor->rows; first += step) {
        size_t rows = MIN(step, tensor->rows - first);
        uint8_t *to[ARRAY_COUNT];
        for (size_t i = 0; i < ARRAY_COUNT; i++)
            to[i] = staged + step * starts[i];
        for (size_t row = first; row < first + rows; row++)
            stage_row(tensor, row, to);
        for (size_t i = 0; i < ARRAY_COUNT; i++)
            upload_now(device, memory + tensor->rows * starts[i] + first * sizes[i],
                       staged + step * starts[i], rows * sizes[i]);
    }
    free(staged);
    return (GpuMatrix){tensor->type,
                       (uint32_t)tensor->rows,
                       (uint32_t)tensor->columns,
                       memory,
                       (const void *)(memory + tensor->rows * starts[HIGH_PLANES]),
                       (const void *)(memory + tensor->rows * starts[SCALES]),
                       (const void *)(memory + tensor->rows * starts[GROUP_SCALES])};
}

float *device_copy_vector(CudaDevice *device, const Tensor *tensor) {
    float *values = xcalloc(tensor->columns, sizeof *values);
    tensor_decode_vector(tensor, values);
    float *copy = device_copy(device, values, tensor->columns * sizeof *values);
    free(values);
    return copy;
}

GpuScratch device_scratch(CudaDevice *device, size_t tokens, size_t columns, size_t weights) {
    size_t count = tokens * round_up(columns, QUANT_BLOCK);
    return (GpuScratch){.floats = device_allocate(device, count * sizeof(float)),
                        .halves = device_allocate(device, count * sizeof(uint16_t)),
                        .bytes = device_allocate(device, count),
                        .byte_scales = device_allocate(device, count / QUANT_BLOCK * sizeof(float)),
                        .byte_sums = device_allocate(device, count / QUANT_BLOCK * sizeof(int32_t)),
                        .dequantized = device_allocate(device, weights * sizeof(uint16_t)),
                        .dequantized_count = weights};
}

void device_close(CudaDevice *device) {
    if (device->gpu)
        device->table->close(device->gpu);
    *device = (CudaDevice){0};
}
