/* A model on disk: its shape, its vocabulary and its memory-mapped tensors, in one form for GGUF and
 * safetensors. Opening a model checks every tensor's type, shape and position in the file, but reads no
 * weights. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/model_shape.h"
#include "common/modelfile/vocab.h"
#include "common/os/mmap_file.h"

typedef enum {
    TENSOR_EMBEDDING,
    TENSOR_OUTPUT_NORM,
    TENSOR_OUTPUT,
    TENSOR_ROPE_FACTORS,
    TENSOR_LONG_FACTORS,
    TENSOR_SHORT_FACTORS,
    /* The roles from here on occur once in each layer. */
    TENSOR_ATTENTION_NORM,
    TENSOR_QUERY,
    TENSOR_KEY,
    TENSOR_VALUE,
    TENSOR_ATTENTION_OUTPUT,
    TENSOR_FFN_NORM,
    TENSOR_ROUTER, /* a row for each expert */
    /* With experts, each of the next three occurs once for each expert. */
    TENSOR_GATE,
    TENSOR_UP,
    TENSOR_DOWN,
    TENSOR_QUERY_BIAS,
    TENSOR_KEY_BIAS,
    TENSOR_VALUE_BIAS,
    TENSOR_QUERY_NORM,
    TENSOR_KEY_NORM,
    TENSOR_ATTENTION_POST_NORM,
    TENSOR_FFN_POST_NORM,
    TENSOR_ROLE_COUNT,
} TensorRole;

/* A matrix, or a vector, which is a matrix of one row. */
typedef struct {
    TensorRole role;
    size_t layer, expert;
    size_t rows, columns;
    WeightType type;
    const uint8_t *data;
    MappedFile file; /* borrowed; empty if the data is not in a file */
    /* If the rows (or a vector's elements) are stored in NeoX order, this is head_dim. Otherwise it is 0. */
    size_t neox_head_dim;
    float addend; /* tensor_decode_vector adds this to each stored value */
} Tensor;

typedef struct {
    ModelShape shape;
    Vocab vocab;
    Tensor *tensors; /* sorted by layer, then by role, and then by expert */
    size_t tensor_count;
    MappedFile *mappings;
    size_t mapping_count;
    /* The data of RoPE factor tensors that come from settings, and not from a file. */
    float *rope_factors;
} ModelFile;

/* `path` is a GGUF file (the first part, if the model is split), a folder of safetensors, or one file in such
 * a folder. Release `model` afterwards, even on failure. */
bool model_file_open(ModelFile *model, const char *path, Error *err);
/* Reads only the vocabulary. `path` may also be a tokenizer.json, or a GGUF file with no weights. */
bool model_file_open_vocab(Vocab *vocab, const char *path, Error *err);
/* Whether a config.json describes a model that the engine can run. The error does not name the file. */
bool model_file_check_config(const cJSON *config, Error *err);
/* Appends the paths of the files whose contents decide what the model at `path` computes. */
bool model_file_parts(const char *path, Strings *parts, Error *err);
/* Returns NULL if the model has no such tensor. `layer` is 0 for a tensor outside the layers. With experts,
 * it returns the first expert's, and expert N's is N places after that. */
const Tensor *model_file_tensor(const ModelFile *model, TensorRole role, size_t layer);
void model_file_release(ModelFile *model);

/* RoPE turns elements 2i and 2i + 1 of a head by position * frequencies[i], and multiplies them by `gain`. */
typedef struct {
    float *frequencies; /* head_dim / 2 of them, for the caller to free */
    float gain;
} Rope;

/* `kind` is below model_shape_rope_count, and `context` is the size of the KV cache, in positions. */
Rope model_file_rope(const ModelFile *model, RopeKind kind, size_t context);

bool tensor_is_vector(const Tensor *tensor);
/* These two functions undo the NeoX order, so that the engine's RoPE always rotates neighbouring elements. */
const uint8_t *tensor_row(const Tensor *tensor, size_t row);
void tensor_decode_vector(const Tensor *tensor, float *values);
/* Drops all pages of the tensor's file from this process's resident memory. They are read again if needed. */
void tensor_evict_file(const Tensor *tensor);

/* The rest is for the code that reads and writes each format. */

typedef enum { FORMAT_GGUF, FORMAT_SAFETENSORS } ModelFormat;

/* Where a format keeps a Tensor: it is the rows from `first_row` on of the file's tensor `name`, which may
 * hold other Tensors too. */
typedef struct {
    char name[96]; /* empty if the format does not hold the tensor */
    size_t first_row, stored_rows;
    size_t experts; /* the outermost of three dimensions, which divides the stored rows; otherwise 0 */
} TensorPlace;

TensorPlace tensor_place(const ModelShape *shape, const Tensor *tensor, ModelFormat format);
/* Completes and checks `model->shape`, and fills `model->tensors` with the tensors that the shape implies.
 * They have no type or data yet. */
bool model_file_plan(ModelFile *model, Error *err);
/* Plans the model that a config.json describes. The error does not name the file. */
bool model_file_read_config(ModelFile *model, const cJSON *config, Error *err);
/* Allocates the data of a planned tensor of RoPE factors, and returns it for the caller to fill. */
float *model_file_own_rope_factors(ModelFile *model, TensorRole role);
/* Points a planned tensor, whose type is set, at its data. `stored` is the start of the file's tensor. */
void tensor_bind(Tensor *tensor, const ModelShape *shape, ModelFormat format, MappedFile file,
                 const uint8_t *stored);

bool model_file_read_gguf(ModelFile *model, const Strings *parts, Error *err);
/* Appends `name`, followed by the other parts' names if `name` is the first part of a split model. */
void gguf_part_names(const char *name, Strings *parts);
bool model_file_read_folder(ModelFile *model, const char *folder, const Strings *shards, Error *err);
