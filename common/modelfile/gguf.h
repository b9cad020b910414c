/* The GGUF container, versions 2 and 3, mapped read-only. Opening reads only the header, and checks
 * every length in it against the file. Errors do not name the file; the caller does. */
#pragma once

#include "common/modelfile/weights.h"
#include "common/os/file.h"
#include "common/os/mmap_file.h"

typedef enum {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64,
    GGUF_TYPE_COUNT,
} GgufType;

enum { GGUF_DEFAULT_ALIGNMENT = 32 };

/* A single value is an array of one. */
typedef struct {
    char *name;
    GgufType type;
    size_t count;
    const uint8_t *values;
} GgufKey;

typedef struct {
    char *name;
    uint64_t columns, rows; /* rows is the product of the other dimensions */
    uint32_t type_id;
    uint64_t offset;
} GgufTensor;

typedef struct {
    MappedFile mapping;
    GgufKey *keys; /* by name */
    size_t key_count;
    GgufTensor *tensors;
    size_t tensor_count;
    size_t data_offset;
} Gguf;

/* Takes over `mapping`. Release `gguf` afterwards, even on failure. */
bool gguf_parse(Gguf *gguf, MappedFile mapping, Error *err);
void gguf_release(Gguf *gguf);

/* The first of that name, or NULL. */
const GgufKey *gguf_key(const Gguf *gguf, const char *name);
/* Element `index` of any numeric or boolean key; NaN for a string. */
double gguf_element(const GgufKey *key, size_t index);
double gguf_number(const Gguf *gguf, const char *name, double fallback);
/* Adds the key's strings, if it has any. */
void gguf_strings(const Gguf *gguf, const char *name, Strings *out);
/* A copy to free, or NULL. */
char *gguf_text(const Gguf *gguf, const char *name);
/* Fails if the type is not supported, or if the data is not all in the file. */
bool gguf_tensor_data(const Gguf *gguf, const GgufTensor *tensor, WeightType *type, const uint8_t **data,
                      Error *err);
