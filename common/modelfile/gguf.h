/* Reads the GGUF container, versions 2 and 3, from a read-only mapping. Parsing reads only the header, and
 * checks every length in it against the file's size. Errors do not name the file; the caller adds that. */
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

/* One entry of the metadata. A single value is held as an array of one. */
typedef struct {
    char *name;
    GgufType type;
    size_t count;
    const uint8_t *values;
} GgufKey;

typedef struct {
    char *name;
    /* `columns` is the first dimension, and `rows` is the product of the others. */
    uint64_t columns, rows;
    uint32_t type_id;
    uint64_t offset;
} GgufTensor;

typedef struct {
    MappedFile mapping;
    GgufKey *keys; /* sorted by name */
    size_t key_count;
    GgufTensor *tensors;
    size_t tensor_count;
    size_t data_offset;
} Gguf;

/* Takes ownership of `mapping`. Release `gguf` afterwards, even on failure. */
bool gguf_parse(Gguf *gguf, MappedFile mapping, Error *err);
void gguf_release(Gguf *gguf);

/* Returns the first key with that name, or NULL. */
const GgufKey *gguf_key(const Gguf *gguf, const char *name);
/* Element `index` of any numeric or boolean key; NaN for a string. */
double gguf_element(const GgufKey *key, size_t index);
double gguf_number(const Gguf *gguf, const char *name, double fallback);
/* Appends the key's strings to `out`. A missing key, or one of another type, adds nothing. */
void gguf_strings(const Gguf *gguf, const char *name, Strings *out);
/* Returns a copy of the key's string for the caller to free, or NULL. */
char *gguf_text(const Gguf *gguf, const char *name);
/* Fails if the type is not supported, or if the data is not all in the file. */
bool gguf_tensor_data(const Gguf *gguf, const GgufTensor *tensor, WeightType *type, const uint8_t **data,
                      Error *err);
