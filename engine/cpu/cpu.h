/* The CPU back end, and its state. */
#pragma once

#include "engine/cpu/attention.h"

extern const BackendKind CPU_BACKEND;

/* The rest of this header is shared by the loader (cpu.c) and the forward pass (forward.c, mlp.c and
 * experts.c). */

/* A feed-forward network: that of a dense layer, or one expert. */
typedef struct {
    Matrix gate, up, down;
} Mlp;

typedef struct {
    float *attention_norm, *ffn_norm;
    /* These are NULL where the model has none. */
    float *query_bias, *key_bias, *value_bias, *query_norm, *key_norm, *attention_post_norm, *ffn_post_norm;
    Matrix query, key, value, output;
    Matrix router;   /* zeroed in a dense model */
    const Mlp *mlps; /* one for each expert, or just one */
} CpuLayer;

typedef struct {
    const ModelShape *shape;
    Isa isa;
    ComputeContext compute;
    Attention attention;

    PageBlock weights;
    size_t weights_used;
    /* The embedding matrix in the mapped file. It is NULL if `lm_head` holds the same rows. */
    const Tensor *embedding;
    /* Indexed by the model's layer numbers. Layers that this back end does not hold are zeroed. */
    CpuLayer *layers;
    Mlp *mlps; /* the memory of all layers' `mlps` */
    float *output_norm;
    Matrix lm_head;
    Rope ropes[ROPE_KIND_COUNT];

    /* The activations. Each array has one row for each token of a batch. */
    PageBlock activations;
    float *residual, *normed, *update;
    float *queries, *keys, *values, *attention_out;
    float *gate, *up;
    float *rope_cos_sin[ROPE_KIND_COUNT]; /* the cosine and the sine of each pair's angle */
    BatchItem *output_items;              /* room for the items of a batch that want logits */
    /* Only a model with experts has the rest. The first two have a column for each expert. */
    float *router_scores, *expert_weights;
    /* These have a row for each token that goes to the expert being run. */
    size_t *expert_tokens;
    float *expert_inputs, *expert_outputs;
} CpuBackend;

bool cpu_forward(void *state, const Batch *batch, Error *err);
/* In these two, `input` and `out` are tokens x d_model, and do not overlap. A token's output does not depend
 * on the other tokens. */
void mlp_run(const CpuBackend *cpu, const Mlp *mlp, const float *input, size_t tokens, float *out);
void experts_run(const CpuBackend *cpu, const CpuLayer *layer, const float *input, size_t tokens, float *out);
