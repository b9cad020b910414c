/* Copies matrices to the device, in the layout that its kernels read. */
#include <string.h>

#include "common/modelfile/quant_blocks.h"
#include "common/util/alloc.h"
#include "engine/cuda/device.h"

enum { STAGING_BYTES = 16 << 20 };
/* An estimate of how long a small kernel leaves the memory idle. What can be read in this time is well under
 * the size of the L2 cache. */
enum { GAP_NS = 2500 };

/* The arrays of a GpuMatrix, in the order of its members. */
enum { VALUES, HIGH_PLANES, SCALES, GROUP_SCALES, ARRAY_COUNT };

QUANT_INLINE void put(uint8_t **to, const void *from, size_t bytes) {
    memcpy(*to, from, bytes);
    *to += bytes;
}

/* The tensor cores multiply F16, so the other float types are rounded once, here. */
static void stage_as_halves(const Tensor *tensor, const uint8_t *from, uint8_t **to) {
    const WeightInfo *type = &WEIGHT_TYPES[tensor->type];
    for (size_t at = 0; at < tensor->columns; at += GPU_ROW_STEP) {
        float values[GPU_ROW_STEP];
        type->decode(from + at * type->block_bytes, values, GPU_ROW_STEP);
        for (size_t i = 0; i < GPU_ROW_STEP; i++)
            put(to, &(uint16_t){f16_from_float(values[i])}, sizeof(uint16_t));
    }
}

QUANT_INLINE void stage_super_block(QuantFormat format, const SuperBlock *super_block,
                                    uint8_t *to[ARRAY_COUNT]) {
    put(&to[SCALES], (uint16_t[]){super_block->scale, super_block->min},
        quant_terms(format) * sizeof(uint16_t));
    for (size_t group = 0; group < quant_scaled_groups(format); group++) {
        put(&to[GROUP_SCALES], &super_block->group_scales[group], 1);
        if (format.has_mins)
            put(&to[GROUP_SCALES], &super_block->group_mins[group], 1);
    }
    for (size_t at = 0; at < format.super_block_size; at += QUANT_BLOCK) {
        uint32_t steps[BLOCK_STEPS], words[BLOCK_STEPS];
        memcpy(steps, super_block->quants + at, sizeof steps);
        quant_pack_block(format, steps, words);
        put(&to[VALUES], words, format.low_bits * sizeof *words);
        put(&to[HIGH_PLANES], words + format.low_bits, format.high_bits * sizeof *words);
    }
}

/* Each type gets a loop of its own, in which its format is a constant. That loads several times faster. */
#define STAGE_QUANTISED(NAME, name, id, bytes, scale_offset, ...)                                            \
    case WEIGHT_##NAME:                                                                                      \
        for (SuperBlock super_block; from < end; from += (bytes)) {                                          \
            super_block_read_##name(from, &super_block);                                                     \
            stage_super_block((QuantFormat){__VA_ARGS__}, &super_block, to);                                 \
        }                                                                                                    \
        break;

/* Appends one row to each of the staging arrays in `to`, and advances those pointers. */
static void stage_row(const Tensor *tensor, size_t row, uint8_t *to[ARRAY_COUNT]) {
    const uint8_t *from = tensor_row(tensor, row),
                  *end = from + weight_row_bytes(tensor->type, tensor->columns);
    switch (tensor->type) {
        QUANT_TYPES(STAGE_QUANTISED)
    case WEIGHT_F16:
        put(&to[VALUES], from, (size_t)(end - from));
        break;
    default:
        stage_as_halves(tensor, from, &to[VALUES]);
    }
}

static size_t value_bytes(WeightType type, size_t weights) {
    return weights * (weight_is_quantised(type) ? WEIGHT_TYPES[type].format.low_bits : 16) / 8;
}

GpuMatrix device_copy_matrix(CudaDevice *device, const Tensor *tensors, size_t count) {
    const QuantFormat format = WEIGHT_TYPES[tensors->type].format;
    size_t all_rows = count * tensors->rows, columns = tensors->columns, row_bytes = 0,
           terms = format.super_block_size ? columns / format.super_block_size * quant_terms(format) : 0;
    const size_t sizes[ARRAY_COUNT] = {value_bytes(tensors->type, columns), columns * format.high_bits / 8,
                                       terms * sizeof(uint16_t), terms * quant_scaled_groups(format)};
    size_t starts[ARRAY_COUNT];
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        starts[i] = row_bytes;
        row_bytes += sizes[i];
    }
    uint8_t *memory = device_allocate(device, all_rows * row_bytes);
    if (!memory)
        return (GpuMatrix){0};
    size_t step = MIN(divide_up(STAGING_BYTES, row_bytes), all_rows);
    uint8_t *staged = xcalloc(step, row_bytes);
    for (size_t first = 0; first < all_rows; first += step) {
        size_t rows = MIN(step, all_rows - first);
        uint8_t *to[ARRAY_COUNT];
        for (size_t i = 0; i < ARRAY_COUNT; i++)
            to[i] = staged + step * starts[i];
        for (size_t row = first; row < first + rows; row++)
            stage_row(&tensors[row / tensors->rows], row % tensors->rows, to);
        for (size_t i = 0; i < ARRAY_COUNT; i++)
            device_upload_now(device, memory + all_rows * starts[i] + first * sizes[i],
                              staged + step * starts[i], rows * sizes[i]);
    }
    free(staged);
    return (GpuMatrix){weight_is_quantised(tensors->type) ? tensors->type : WEIGHT_F16,
                       (uint32_t)tensors->rows,
                       (uint32_t)columns,
                       memory,
                       (const void *)(memory + all_rows * starts[HIGH_PLANES]),
                       (const void *)(memory + all_rows * starts[SCALES]),
                       (const void *)(memory + all_rows * starts[GROUP_SCALES])};
}

GpuPrefetch device_prefetch(const CudaDevice *device, const GpuMatrix *matrix) {
    size_t all = value_bytes(matrix->type, (size_t)matrix->rows * matrix->columns);
    return (GpuPrefetch){matrix->values, MIN((size_t)(device->info.bandwidth_gbs * GAP_NS), all)};
}
