/* The model architectures that the bundled engine runs, each described by how it differs from Llama. A row
 * says what all models of the architecture share, and a ModelShape what one model's files say. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

/* The function of the gate in a feed-forward network, which computes down(f(gate(x)) * up(x)). The GELU is
 * the approximation with tanh. */
typedef enum { ACTIVATION_SILU, ACTIVATION_GELU } Activation;

/* The names of a layer's router and experts in safetensors files. */
typedef struct {
    const char *router;
    /* If this is set, the tensors of expert N are EACH.N.GATE and so on. Otherwise `gate` names one tensor
     * that holds each expert's gate and up matrices in turn, and `down` one that holds all down matrices. */
    const char *each;
    const char *gate, *up, *down;
} ExpertNames;

typedef struct {
    /* The names in config.json's model_type and in GGUF's general.architecture. */
    const char *hf, *gguf;
    bool qkv_bias; /* the query, key and value projections have biases */
    bool qk_norm;  /* each query head and key head goes through an RMS norm */
    /* The outputs of attention and of the feed-forward network each go through an RMS norm. */
    bool post_norms;
    bool scales_embeddings; /* by the square root of d_model */
    bool has_multipliers;   /* its files give the four scales of a ModelShape */
    Activation activation;
    /* One tensor holds the query, key and value matrices, and another holds the gate and up matrices. */
    bool fused;
    /* In GGUF files, RoPE pairs element i of a head with element i + head_dim / 2 (the GPT-NeoX style), and
     * not with its neighbour. Safetensors files always use the NeoX style. */
    bool rope_neox;
    bool norms_less_one; /* safetensors files hold each norm's weights minus 1 */
    /* If this is not 0, layers with a sliding window alternate with layers of full attention, and have a RoPE
     * of their own. Unless the file says otherwise, the last of every so many layers has full attention. */
    size_t window_period;
    ExpertNames experts; /* zeroed for a dense architecture */
    /* A JSON object of the settings that config.json may leave out, where they differ from Llama's. */
    const char *defaults;
} Architecture;

typedef enum {
    ARCH_LLAMA,
    ARCH_MISTRAL,
    ARCH_MIXTRAL,
    ARCH_QWEN2,
    ARCH_QWEN3,
    ARCH_QWEN3_MOE,
    ARCH_PHI3,
    ARCH_GRANITE,
    ARCH_GRANITE_MOE,
    ARCH_GEMMA3,
    ARCH_COUNT
} ArchitectureId;

extern const Architecture ARCHITECTURES[ARCH_COUNT];

/* Finds the first row with a GGUF name or a Hugging Face name. `name` may be NULL. */
bool architecture_find(const char *name, bool in_gguf, ArchitectureId *id, Error *err);
