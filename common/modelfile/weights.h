/* The ways in which a row of weights is stored in a file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

typedef enum { WEIGHT_F32, WEIGHT_F16, WEIGHT_BF16, WEIGHT_Q8_0, WEIGHT_Q4_0, WEIGHT_TYPE_COUNT } WeightType;

/* A quantised block is an F16 scale and then this many weights. */
enum { QUANT_BLOCK = 32 };

typedef struct {
    const char *name;
    uint32_t gguf_id;
    uint32_t gguf_file_type;
    size_t block_weights, block_bytes;
    /* `count` is a whole number of blocks. `stored` need not be aligned. */
    void (*decode)(const uint8_t *stored, float *values, size_t count);
    void (*encode)(const float *values, uint8_t *stored, size_t count);
} WeightInfo;

extern const WeightInfo WEIGHT_TYPES[WEIGHT_TYPE_COUNT];

/* Letter case is ignored. */
bool weight_type_parse(const char *name, WeightType *type, Error *err);
/* The error names the type, if it is one of GGUF's. */
bool weight_type_from_gguf(uint32_t id, WeightType *type, Error *err);

static inline size_t weight_row_bytes(WeightType type, size_t columns) {
    return columns / WEIGHT_TYPES[type].block_weights * WEIGHT_TYPES[type].block_bytes;
}
