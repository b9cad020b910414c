/* The ways in which a row of weights is stored in a file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/modelfile/quant_format.h"
#include "common/util/error.h"

#define WEIGHT_CONSTANT(NAME, ...) WEIGHT_##NAME,
typedef enum {
    WEIGHT_F32,
    WEIGHT_F16,
    WEIGHT_BF16,
    QUANT_TYPES(WEIGHT_CONSTANT) WEIGHT_TYPE_COUNT
} WeightType;
/* The types before this one can be written too. */
#define WEIGHT_READ_ONLY WEIGHT_Q4_1

typedef struct {
    const char *name;
    uint32_t gguf_id;
    size_t block_weights, block_bytes;
    /* `count` is a whole number of blocks. `stored` need not be aligned. */
    void (*decode)(const uint8_t *stored, float *values, size_t count);
    /* The rest is zero for floats. A file's block is one span. */
    Coding coding;
    size_t scale_at;
    void (*read_span)(const uint8_t *stored, Span *span);
} WeightInfo;

/* Ends the refusal of a model. */
#define THROUGH_LLAMA_CPP ". To measure this model through llama.cpp, use 'tokpace init llama.cpp'"

extern const WeightInfo WEIGHT_TYPES[WEIGHT_TYPE_COUNT];

static inline bool weight_is_quantised(WeightType type) {
    return type > WEIGHT_BF16;
}

/* One of the types that can be written. Letter case is ignored. */
bool weight_type_parse(const char *name, WeightType *type, Error *err);
/* The error names the type, if it is one of GGUF's. */
bool weight_type_from_gguf(uint32_t id, WeightType *type, Error *err);

/* These are for the types that can be written. */
void weight_encode(WeightType type, const float *values, uint8_t *stored, size_t count);
uint32_t weight_file_type(WeightType type);

static inline size_t weight_row_bytes(WeightType type, size_t columns) {
    return columns / WEIGHT_TYPES[type].block_weights * WEIGHT_TYPES[type].block_bytes;
}
