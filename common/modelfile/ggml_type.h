/* The size of every tensor type that a GGUF file can hold, whether or not weights.h can decode it. */
#pragma once

#include <stdint.h>

typedef struct {
    const char *name;
    uint32_t block_weights, block_bytes;
} GgmlType;

/* Returns NULL for a type number that ggml has withdrawn, or that is not known here. */
const GgmlType *ggml_type(uint32_t id);
/* Ignores letter case. Returns NULL if no type has the name. */
const GgmlType *ggml_type_named(const char *name);

static inline double ggml_type_bytes(const GgmlType *type, double weights) {
    return weights / type->block_weights * type->block_bytes;
}
