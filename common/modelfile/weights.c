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

CODING_INLINE void decode_span(Coding coding, const Span *span, float *values) {
    for (unsigned group = 0; group < coding.span / coding.group; group++) {
        float scale = f16_to_float(span->scale), bias = f16_to_float(span->bias);
        if (coding_factors(coding)) {
            scale *= (float)span->scale_factors[group];
            bias *= coding.biased ? (float)span->bias_factors[group] : 0;
        }
        for (unsigned at = group * coding.group; at < (group + 1) * coding.group; at++)
            values[at] =
                scale * (float)((int)coding_value(coding, span->codes[at]) - (int)coding.offset) + bias;
    }
}

#define DECODER(NAME, name, id, bytes, scale_at, ...)                                                        \
    static void decode_##name(const uint8_t *stored, float *values, size_t count) {                          \
        const Coding coding = {__VA_ARGS__};                                                                 \
        for (size_t at = 0; at < count; at += coding.span, stored += (bytes)) {                              \
            Span span;                                                                                       \
            span_read_##name(stored, &span);                                                                 \
            decode_span(coding, &span, values + at);                                                         \
        }                                                                                                    \
    }
QUANT_TYPES(DECODER)

#define ROW(NAME, name, id, bytes, scale_at, low, high, span, ...)                                           \
    {#name, id, span, bytes, decode_##name, {low, high, span, __VA_ARGS__}, scale_at, span_read_##name},

const WeightInfo WEIGHT_TYPES[WEIGHT_TYPE_COUNT] = {{"f32", 0, 1, 4, .decode = decode_f32},
                                                    {"f16", 1, 1, 2, .decode = decode_f16},
                                                    {"bf16", 30, 1, 2, .decode = decode_bf16},
                                                    QUANT_TYPES(ROW)};

static const struct {
    void (*encode)(const float *values, uint8_t *stored, size_t count);
    uint32_t file_type;
} WRITERS[WEIGHT_READ_ONLY] = {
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
    for (*type = 0; *type < WEIGHT_READ_ONLY; ++*type)
        if (text_same_name(name, WEIGHT_TYPES[*type].name))
            return true;
    Strings known = {0};
    for (WeightType each = 0; each < WEIGHT_READ_ONLY; each++)
        strings_add(&known, WEIGHT_TYPES[each].name);
    const char *nearest = text_nearest(name, &known);
    error_set(err, "writing the weight type '%.40s' is not supported; ", name);
    if (nearest)
        error_append(err, "did you mean '%s'? ", nearest);
    error_append(err, "llama-quantize makes others from ");
    append_names(err, WEIGHT_READ_ONLY);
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
    error_append(err, THROUGH_LLAMA_CPP);
    return false;
}
