/* The model architectures that the bundled engine runs, each described by how it differs from Llama. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

typedef struct {
    /* The names in config.json's model_type and in GGUF's general.architecture. */
    const char *hf, *gguf;
    bool qkv_bias; /* the query, key and value projections have biases */
    bool qk_norm;  /* each query head and key head goes through an RMS norm */
    /* One tensor holds the query, key and value matrices, and another holds the gate and up matrices. */
    bool fused;
    /* In GGUF files, RoPE pairs element i of a head with element i + head_dim / 2 (the GPT-NeoX style), and
     * not with its neighbour. Safetensors files always use the NeoX style. */
    bool rope_neox;
} Architecture;

/* The first row is Llama. */
extern const Architecture ARCHITECTURES[];

/* Finds the index in ARCHITECTURES of a GGUF name or a Hugging Face name. `name` may be NULL. */
bool architecture_find(const char *name, bool in_gguf, size_t *index, Error *err);
