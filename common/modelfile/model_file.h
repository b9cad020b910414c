/* A model on disk: its shape, its vocabulary and its memory-mapped tensors, in one form for GGUF and
 * safetensors. Opening a model checks every tensor's type, shape and position in the file, but reads no
 * weights. */
#pragma once

#include "common/formats/json.h"
#include "common/modelfile/architecture.h"
#include "common/modelfile/vocab.h"
#include "common/os/mmap_file.h"

/* The model's hyperparameters. */
typedef struct {
    size_t n_vocab;
    size_t d_model; /* the size of a token's hidden state; "hidden_size" in config.json */
    size_t d_ff;    /* the inner size of the feed-forward network; "intermediate_size" */
    size_t n_layers;
    size_t n_heads, n_kv_heads, head_dim;
    size_t n_ctx_train; /* the longest context that the model supports */
    float rms_epsilon, rope_theta;
    bool tied_embeddings; /* the embedding matrix is also the output matrix */
    bool rope_scaled;     /* each RoPE frequency is divided by its own factor */
    size_t architecture;  /* an index into ARCHITECTURES */
    /* The most positions that a token attends to, its own included; 0 means all positions. */
    size_t sliding_window;
    /* With LongRoPE, the original context length, up to which the short factors apply. Otherwise 0. */
    size_t n_ctx_orig;
    /* Multiplies the queries and keys after RoPE. model_file_plan replaces 0 by 1. */
    float rope_attn_factor;
} ModelShape;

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

/* A matrix, or a vector, which is a matrix of one row. */
typedef struct {
    TensorRole role;
    size_t layer;
    size_t rows, columns;
    WeightType type;
    const uint8_t *data;
    MappedFile file; /* borrowed; empty if the data is not in a file */
    /* If the rows (or a vector's elements) are stored in NeoX order, this is head_dim. Otherwise it is 0. */
    size_t neox_head_dim;
    /* A tensor may be a slice of a fused tensor in the file. The slice starts at `first_row`, and the fused
     * tensor has `stored_rows` rows. */
    size_t first_row, stored_rows;
} Tensor;

typedef struct {
    ModelShape shape;
    Vocab vocab;
    Tensor *tensors; /* sorted by layer, and then by role */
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
/* Returns NULL if the model has no such tensor. `layer` is 0 for a tensor outside the layers. */
const Tensor *model_file_tensor(const ModelFile *model, TensorRole role, size_t layer);
/* Returns RoPE's head_dim / 2 frequencies for a context of this length. The caller frees them. */
float *model_file_rope_frequencies(const ModelFile *model, size_t context);
void model_file_release(ModelFile *model);

bool tensor_is_vector(const Tensor *tensor);
/* These two functions undo the NeoX order, so that the engine's RoPE always rotates neighbouring elements. */
const uint8_t *tensor_row(const Tensor *tensor, size_t row);
void tensor_decode_vector(const Tensor *tensor, float *values);
/* Drops all pages of the tensor's file from this process's resident memory. They are read again if needed. */
void tensor_evict_file(const Tensor *tensor);

/* The rest is for the code that reads and writes each format. */

typedef struct {
    char text[64];
} TensorName;

TensorName tensor_gguf_name(const Tensor *tensor);
/* The name is empty for a tensor that safetensors files do not hold. */
TensorName tensor_hf_name(const Tensor *tensor);
/* Checks `model->shape`, and fills `model->tensors` with the tensors that the shape implies. They have no
 * type or data yet. */
bool model_file_plan(ModelFile *model, Error *err);
/* Converts a number from a file to a dimension. A number out of range gives 0, which model_file_plan
 * refuses. */
size_t model_dimension(double value);
/* Allocates the data of a planned tensor of RoPE factors, and returns it for the caller to fill. */
float *model_file_own_rope_factors(ModelFile *model, TensorRole role);
/* Points a planned tensor at its data. `stored` is the start of the file's tensor, which may be a fused
 * one. */
void tensor_bind(Tensor *tensor, MappedFile file, const uint8_t *stored, size_t neox_head_dim);

bool model_file_read_gguf(ModelFile *model, const Strings *parts, Error *err);
/* Appends `name`, followed by the other parts' names if `name` is the first part of a split model. */
void gguf_part_names(const char *name, Strings *parts);
bool model_file_read_folder(ModelFile *model, const char *folder, const Strings *shards, Error *err);
