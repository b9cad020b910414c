#include "engine/cuda/device.h"

#include <dlfcn.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The driver gives out large blocks in steps of this size, and packs small ones. */
enum { LARGE_STEP = 2 << 20, SMALL_STEP = 512, STAGING_BYTES = 16 << 20 };

/* Beside the program in a build, and in the library folder once installed. */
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

/* The arrays of a GpuMatrix, in its order. */
enum { VALUES, TOPS, SCALES, FACTORS, ARRAY_COUNT };

static void put(uint8_t **to, const void *from, size_t bytes) {
    memcpy(*to, from, bytes);
    *to += bytes;
}

/* Moves each of `to` on. */
static void stage_row(const Tensor *tensor, size_t row, uint8_t *to[ARRAY_COUNT]) {
    const WeightInfo *type = &WEIGHT_TYPES[tensor->type];
    const Coding coding = type->coding;
    const uint8_t *from = tensor_row(tensor, row),
                  *end = from + weight_row_bytes(tensor->type, tensor->columns);
    if (!weight_is_quantised(tensor->type))
        put(&to[VALUES], from, (size_t)(end - from));
    for (; weight_is_quantised(tensor->type) && from < end; from += type->block_bytes) {
        Span span = {0};
        type->read_span(from, &span);
        put(&to[SCALES], (uint16_t[]){span.scale, span.bias}, (1U + coding.biased) * sizeof(uint16_t));
        for (size_t group = 0; group < coding_factors(coding); group++)
            put(&to[FACTORS], (int8_t[]){span.scale_factors[group], span.bias_factors[group]},
                1U + coding.biased);
        for (size_t at = 0; at < coding.span; at += QUANT_BLOCK) {
            uint32_t steps[BLOCK_STEPS], words[BLOCK_STEPS];
            memcpy(steps, span.codes + at, sizeof steps);
            coding_pack(coding, steps, words);
            put(&to[VALUES], words, coding.low_bits * sizeof *words);
            put(&to[TOPS], words + coding.low_bits, coding.high_bits * sizeof *words);
        }
    }
}

GpuMatrix device_copy_matrix(Device *device, const Tensor *tensor) {
    const Coding coding = WEIGHT_TYPES[tensor->type].coding;
    size_t terms = coding.span ? tensor->columns / coding.span * (1U + coding.biased) : 0, row_bytes = 0;
    const size_t sizes[ARRAY_COUNT] = {
        coding.span ? tensor->columns * coding.low_bits / 8 : weight_row_bytes(tensor->type, tensor->columns),
        tensor->columns * coding.high_bits / 8, terms * sizeof(uint16_t), terms * coding_factors(coding)};
    size_t starts[ARRAY_COUNT];
    for (size_t i = 0; i < ARRAY_COUNT; row_bytes += sizes[i++])
        starts[i] = row_bytes;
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
                       (const void *)(memory + tensor->rows * starts[TOPS]),
                       (const void *)(memory + tensor->rows * starts[SCALES]),
                       (const void *)(memory + tensor->rows * starts[FACTORS])};
}

float *device_copy_vector(Device *device, const Tensor *tensor) {
    float *values = xcalloc(tensor->columns, sizeof *values);
    tensor_decode_vector(tensor, values);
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
