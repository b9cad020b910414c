/* A model as it lies on disk: shape, vocabulary and mapped tensors, the same for GGUF and
 * safetensors. Opening checks every tensor's type, shape and extent, and reads no weights. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/architecture.h"
#include "common/modelfile/vocab.h"
#include "common/os/mmap_file.h"

typedef struct {
    size_t vocab, width, hidden, layers;
    size_t heads, kv_heads, head_size;
    size_t context;
    float rms_epsilon, rope_theta;
    bool tied;            /* the embedding is also the output matrix */
    bool rope_scaled;     /* each RoPE frequency is divided by its own factor */
    size_t architecture;  /* in ARCHITECTURES */
    size_t window;        /* the most positions that a token attends to, its own included; 0 for all */
    size_t short_context; /* with LongRoPE, the longest context for its short factors; otherwise 0 */
    float rope_gain;      /* on turned queries and keys; model_file_plan makes 0 into 1 */
} ModelShape;

typedef enum {
    TENSOR_EMBEDDING,
    TENSOR_OUTPUT_NORM,
    TENSOR_OUTPUT,
    TENSOR_ROPE_FACTORS,
    TENSOR_LONG_FACTORS,
    TENSOR_SHORT_FACTORS,
    /* Once in each layer: */
    TENSOR_ATTENTION_NORM,
    TENSOR_QUERY,
    TENSOR_KEY,
    TENSOR_VALUE,
    TENSOR_ATTENTION_OUTPUT,
    TENSOR_FFN_NORM,
    TENSOR_GATE,
    TENSOR_UP,
    TENSOR_DOWN,
    TENSOR_QUERY_BIAS,
    TENSOR_KEY_BIAS,
    TENSOR_VALUE_BIAS,
    TENSOR_QUERY_NORM,
    TENSOR_KEY_NORM,
    TENSOR_ROLE_COUNT,
} TensorRole;

/* A vector has one row. */
typedef struct {
    TensorRole role;
    size_t layer;
    size_t rows, columns;
    WeightType type;
    const uint8_t *data;
    MappedFile file;     /* borrowed; empty if the data is in no file */
    size_t rotated_head; /* the head size, if RoPE pairs the halves of each head of its rows or elements */
    size_t first_row, stored_rows; /* it is these rows of the file's tensor, which has that many */
} Tensor;

typedef struct {
    ModelShape shape;
    Vocab vocab;
    Tensor *tensors; /* by layer, and then by role */
    size_t tensor_count;
    MappedFile *mappings;
    size_t mapped_file_count;
    float *rope_factors; /* backs those tensors where no file does */
} ModelFile;

/* `path` is a GGUF file (the first, if it is split), a folder of safetensors, or one file of such a
 * folder. Release `model` afterwards, even on failure. */
bool model_file_open(ModelFile *model, const char *path, Error *err);
/* Only the vocabulary, which may also come from a tokenizer.json or from a GGUF file with no weights. */
bool model_file_open_vocab(Vocab *vocab, const char *path, Error *err);
/* Whether a config.json describes an architecture that we read. The error does not name the file. */
bool model_file_check_config(const cJSON *config, Error *err);
/* Adds the files whose contents decide what the model at `path` computes. */
bool model_file_parts(const char *path, Strings *parts, Error *err);
/* NULL if the model has none. `layer` is 0 for a tensor outside the layers. */
const Tensor *model_file_tensor(const ModelFile *model, TensorRole role, size_t layer);
/* One for each pair in a head, for the caller to free. */
float *model_file_rope_frequencies(const ModelFile *model, size_t context);
void model_file_release(ModelFile *model);

bool tensor_is_vector(const Tensor *tensor);
/* These two give the order in which RoPE turns neighbouring pairs. */
const uint8_t *tensor_row(const Tensor *tensor, size_t row);
void tensor_decode_vector(const Tensor *tensor, float *values);
/* Drops the pages that reading it brought into this process, anywhere in its file. */
void tensor_evict_file(const Tensor *tensor);
/* Drops only these rows. */
void tensor_evict(const Tensor *tensor, size_t first, size_t end);

/* The rest is for the code that reads and writes each format. */

typedef struct {
    char text[64];
} TensorName;

TensorName tensor_gguf_name(const Tensor *tensor);
/* Empty for a tensor that safetensors files do not hold. */
TensorName tensor_hub_name(const Tensor *tensor);
/* Checks `model->shape`, and lists the tensors that it implies, without type or data. */
bool model_file_plan(ModelFile *model, Error *err);
/* A count from a file as a size; 0, which model_file_plan refuses, if it cannot be one. */
size_t model_dimension(double value);
/* Gives the planned RoPE factors memory of their own, for the caller to fill. */
float *model_file_own_rope_factors(ModelFile *model, TensorRole role);
/* `stored` is the data of the file's whole tensor. */
void tensor_bind(Tensor *tensor, MappedFile file, const uint8_t *stored, size_t rotated_head);

bool model_file_read_gguf(ModelFile *model, const Strings *parts, Error *err);
/* Adds `name`, or all parts of the split file whose first part it is. */
void gguf_part_names(const char *name, Strings *parts);
bool model_file_read_folder(ModelFile *model, const char *folder, const Strings *shards, Error *err);
