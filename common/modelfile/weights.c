#include "common/modelfile/weights.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/modelfile/ggml_type.h"
#include "common/modelfile/half.h"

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

/* The block's first value of the largest magnitude, with its sign. */
static float extreme_of(const float *block) {
    float extreme = 0;
    for (size_t i = 0; i < QUANT_BLOCK; i++)
        if (fabsf(block[i]) > fabsf(extreme))
            extreme = block[i];
    return extreme;
}

/* Stores the scale, and returns its reciprocal from before rounding, as llama.cpp's quantiser uses. */
static float put_scale(uint8_t *stored, float scale) {
    store_u16(stored, f16_from_float(scale));
    return isnormal(scale) ? 1 / scale : 0;
}

static void decode_q8_0(const uint8_t *stored, float *values, size_t count) {
    for (const float *end = values + count; values < end; values += QUANT_BLOCK, stored += Q8_0_BYTES) {
        float scale = f16_to_float(load_u16(stored));
        for (size_t i = 0; i < QUANT_BLOCK; i++)
            values[i] = scale * (float)(int8_t)stored[2 + i];
    }
}

static void encode_q8_0(const float *values, uint8_t *stored, size_t count) {
    for (const float *end = values + count; values < end; values += QUANT_BLOCK, stored += Q8_0_BYTES) {
        float inverse = put_scale(stored, fabsf(extreme_of(values)) / 127);
        for (size_t i = 0; i < QUANT_BLOCK; i++) {
            /* Halves round away from zero. In a double the sum is exact. */
            double scaled = values[i] * inverse;
            stored[2 + i] = (uint8_t)(int)(scaled + copysign(0.5, scaled));
        }
    }
}

static void decode_q4_0(const uint8_t *stored, float *values, size_t count) {
    for (const float *end = values + count; values < end; values += QUANT_BLOCK, stored += Q4_0_BYTES) {
        float scale = f16_to_float(load_u16(stored));
        for (size_t i = 0; i < QUANT_BLOCK / 2; i++) {
            values[i] = scale * (float)((stored[2 + i] & 15) - 8);
            values[i + QUANT_BLOCK / 2] = scale * (float)((stored[2 + i] >> 4) - 8);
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

const WeightInfo WEIGHT_TYPES[WEIGHT_TYPE_COUNT] = {
    [WEIGHT_F32] = {"f32", 0, 0, 1, 4, decode_f32, encode_f32},
    [WEIGHT_F16] = {"f16", 1, 1, 1, 2, decode_f16, encode_f16},
    [WEIGHT_BF16] = {"bf16", 30, 32, 1, 2, decode_bf16, encode_bf16},
    [WEIGHT_Q8_0] = {"q8_0", 8, 7, QUANT_BLOCK, Q8_0_BYTES, decode_q8_0, encode_q8_0},
    [WEIGHT_Q4_0] = {"q4_0", 2, 2, QUANT_BLOCK, Q4_0_BYTES, decode_q4_0, encode_q4_0},
};

static void append_supported(Error *err) {
    for (WeightType type = 0; type < WEIGHT_TYPE_COUNT; type++)
        error_append(err, "%s%s", type ? ", " : "; the supported types are ", WEIGHT_TYPES[type].name);
}

bool weight_type_parse(const char *name, WeightType *type, Error *err) {
    for (*type = 0; *type < WEIGHT_TYPE_COUNT; ++*type)
        if (text_same_name(name, WEIGHT_TYPES[*type].name))
            return true;
    error_set(err, "the weight type '%.40s' is not supported", name);
    append_supported(err);
    return false;
}

bool weight_type_from_gguf(uint32_t id, WeightType *type, Error *err) {
    for (*type = 0; *type < WEIGHT_TYPE_COUNT; ++*type)
        if (WEIGHT_TYPES[*type].gguf_id == id)
            return true;
    if (ggml_type(id))
        error_set(err, "the weight type %s is not supported", ggml_type(id)->name);
    else
        error_set(err, "weight type number %u is not supported", id);
    append_supported(err);
    return false;
}
