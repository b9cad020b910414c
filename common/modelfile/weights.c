/* Decodes every weight type to floats, and encodes floats as the types that can be written. */
#include "common/modelfile/weights.h"

#include <math.h>

#include "common/modelfile/ggml_type.h"
#include "common/modelfile/quant_blocks.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

enum { Q8_0_BYTES = 2 + QUANT_BLOCK, Q4_0_BYTES = 2 + QUANT_BLOCK / 2 };

static void decode_f32(const uint8_t *stored, float *values, size_t count) {
    memcpy(values, stored, count * sizeof *values);
}

static void encode_f32(const float *values, uint8_t *stored, size_t count) {
    memcpy(stored, values, count * sizeof *values);
}

static void decode_f16(const uint8_t *stored, float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = f16_to_float(load_u16(stored + 2 * i));
}

static void encode_f16(const float *values, uint8_t *stored, size_t count) {
    for (size_t i = 0; i < count; i++)
        store_u16(stored + 2 * i, f16_from_float(values[i]));
}

static void decode_bf16(const uint8_t *stored, float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = bf16_to_float(load_u16(stored + 2 * i));
}

static void encode_bf16(const float *values, uint8_t *stored, size_t count) {
    for (size_t i = 0; i < count; i++)
        store_u16(stored + 2 * i, bf16_from_float(values[i]));
}

/* Returns the value of the largest magnitude in a block, with its sign. Of equal magnitudes, the first
 * wins. */
static float extreme_of(const float *block) {
    float extreme = 0;
    for (size_t i = 0; i < QUANT_BLOCK; i++)
        if (fabsf(block[i]) > fabsf(extreme))
            extreme = block[i];
    return extreme;
}

/* Stores the scale as F16. Returns the reciprocal of the unrounded scale, which is what llama.cpp's quantiser
 * uses. */
static float put_scale(uint8_t *stored, float scale) {
    store_u16(stored, f16_from_float(scale));
    return isnormal(scale) ? 1 / scale : 0;
}

static void encode_q8_0(const float *values, uint8_t *stored, size_t count) {
    for (const float *end = values + count; values < end; values += QUANT_BLOCK, stored += Q8_0_BYTES) {
        float inverse = put_scale(stored, fabsf(extreme_of(values)) / 127);
        for (size_t i = 0; i < QUANT_BLOCK; i++) {
            /* Rounds halves away from zero. The addition is exact in a double. */
            double scaled = values[i] * inverse;
            stored[2 + i] = (uint8_t)(int)(scaled + copysign(0.5, scaled));
        }
    }
}

static void encode_q4_0(const float *values, uint8_t *stored, size_t count) {
    for (const float *end = values + count; values < end; values += QUANT_BLOCK, stored += Q4_0_BYTES) {
        float inverse = put_scale(stored, extreme_of(values) / -8);
        for (size_t i = 0; i < QUANT_BLOCK / 2; i++) {
            int low = (int)(values[i] * inverse + 8.5F),
                high = (int)(values[i + QUANT_BLOCK / 2] * inverse + 8.5F);
            stored[2 + i] = (uint8_t)(MIN(low, 15) | MIN(high, 15) << 4);
        }
    }
}

QUANT_INLINE void decode_super_block(QuantFormat format, const SuperBlock *super_block, float *values) {
    for (unsigned group = 0; group < format.super_block_size / format.group_size; group++) {
        float scale = f16_to_float(super_block->scale), min = f16_to_float(super_block->min);
        if (quant_scaled_groups(format)) {
            scale *= (float)super_block->group_scales[group];
            min *= format.has_mins ? (float)super_block->group_mins[group] : 0;
        }
        for (unsigned at = group * format.group_size; at < (group + 1) * format.group_size; at++)
            values[at] =
                scale * (float)((int)quant_value(format, super_block->quants[at]) - (int)format.zero_point) +
                min;
    }
}

#define DECODER(NAME, name, id, bytes, scale_offset, ...)                                                    \
    static void decode_##name(const uint8_t *stored, float *values, size_t count) {                          \
        const QuantFormat format = {__VA_ARGS__};                                                            \
        for (size_t at = 0; at < count; at += format.super_block_size, stored += (bytes)) {                  \
            SuperBlock super_block;                                                                          \
            super_block_read_##name(stored, &super_block);                                                   \
            decode_super_block(format, &super_block, values + at);                                           \
        }                                                                                                    \
    }
QUANT_TYPES(DECODER)

#define ROW(NAME, name, id, bytes, scale_offset, low, high, super_block, ...)                                \
    {#name,         id,                                                                                      \
     super_block,   bytes,                                                                                   \
     decode_##name, {low, high, super_block, __VA_ARGS__},                                                   \
     scale_offset,  super_block_read_##name},

const WeightInfo WEIGHT_TYPES[WEIGHT_TYPE_COUNT] = {{"f32", 0, 1, 4, .decode = decode_f32},
                                                    {"f16", 1, 1, 2, .decode = decode_f16},
                                                    {"bf16", 30, 1, 2, .decode = decode_bf16},
                                                    QUANT_TYPES(ROW)};

static const struct {
    void (*encode)(const float *values, uint8_t *stored, size_t count);
    uint32_t file_type;
} WRITERS[WEIGHT_FIRST_READ_ONLY] = {
    {encode_f32, 0}, {encode_f16, 1}, {encode_bf16, 32}, {encode_q8_0, 7}, {encode_q4_0, 2}};

void weight_encode(WeightType type, const float *values, uint8_t *stored, size_t count) {
    WRITERS[type].encode(values, stored, count);
}

uint32_t weight_file_type(WeightType type) {
    return WRITERS[type].file_type;
}

static void append_names(Error *err, WeightType end) {
    for (WeightType type = 0; type < end; type++)
        error_append(err, "%s%s", type ? ", " : "", WEIGHT_TYPES[type].name);
}

bool weight_type_parse(const char *name, WeightType *type, Error *err) {
    for (*type = 0; *type < WEIGHT_FIRST_READ_ONLY; ++*type)
        if (text_same_name(name, WEIGHT_TYPES[*type].name))
            return true;
    Strings known = {0};
    for (WeightType each = 0; each < WEIGHT_FIRST_READ_ONLY; each++)
        strings_add(&known, WEIGHT_TYPES[each].name);
    const char *nearest = text_nearest(name, &known);
    error_set(err, "writing the weight type '%.40s' is not supported; ", name);
    if (nearest)
        error_append(err, "did you mean '%s'? ", nearest);
    error_append(err, "llama-quantize makes others from ");
    append_names(err, WEIGHT_FIRST_READ_ONLY);
    strings_release(&known);
    return false;
}

bool weight_type_from_gguf(uint32_t id, WeightType *type, Error *err) {
    for (*type = 0; *type < WEIGHT_TYPE_COUNT; ++*type)
        if (WEIGHT_TYPES[*type].gguf_id == id)
            return true;
    if (ggml_type(id))
        error_set(err, "the weight type %s is not supported; the bundled engine runs ", ggml_type(id)->name);
    else
        error_set(err, "weight type number %u is not supported; the bundled engine runs ", id);
    append_names(err, WEIGHT_TYPE_COUNT);
    error_append(err, LLAMA_CPP_ADVICE);
    return false;
}
