/* The weight types that the engine runs, with functions that decode and encode a row of each. */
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
/* The types before this one can be both read and written. The others can only be read. */
#define WEIGHT_FIRST_READ_ONLY WEIGHT_Q4_1

typedef struct {
    const char *name;
    uint32_t gguf_id;
    size_t block_weights, block_bytes;
    /* `count` must be a multiple of block_weights. `stored` need not be aligned. */
    void (*decode)(const uint8_t *stored, float *values, size_t count);
    /* The remaining members are zero for float types. What a file calls a block is one super-block. */
    QuantFormat format;
    size_t scale_offset;
    void (*read_super_block)(const uint8_t *stored, SuperBlock *super_block);
} WeightInfo;

/* The end of each error message about a model that the engine cannot run. */
#define LLAMA_CPP_ADVICE ". To measure this model through llama.cpp, use 'tokpace init llama.cpp'"

extern const WeightInfo WEIGHT_TYPES[WEIGHT_TYPE_COUNT];

static inline bool weight_is_quantised(WeightType type) {
    return type > WEIGHT_BF16;
}

/* Parses the name of a type that can be written. Letter case is ignored. */
bool weight_type_parse(const char *name, WeightType *type, Error *err);
/* For an unsupported type, the error gives the type's ggml name if it has one. */
bool weight_type_from_gguf(uint32_t id, WeightType *type, Error *err);

/* These two accept only types that can be written. weight_file_type gives GGUF's general.file_type. */
void weight_encode(WeightType type, const float *values, uint8_t *stored, size_t count);
uint32_t weight_file_type(WeightType type);

static inline size_t weight_row_bytes(WeightType type, size_t columns) {
    return columns / WEIGHT_TYPES[type].block_weights * WEIGHT_TYPES[type].block_bytes;
}
