/* The CPU back end, and its state. */
#pragma once

#include "engine/cpu/attention.h"
#include "engine/cpu/repack.h"

extern const BackendKind CPU_BACKEND;

/* The rest of this header is shared by the loader (cpu.c) and the forward pass (forward.c, mlp.c and
 * experts.c). */

/* A feed-forward network: that of a dense layer, or one expert. */
typedef struct {
    Matrix gate, up, down;
} Mlp;

/* A feed-forward network, and the rows of its input that go through it. */
typedef struct {
    const Mlp *mlp;
    TokenRange tokens;
} MlpWork;

/* One of a token's experts. `row` is the token's place in the experts' inputs and outputs. */
typedef struct {
    size_t expert, row;
    float weight;
} Route;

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
    bool has_quantised_weights;
    Repack repack; /* empty once the back end is open */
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
    float *residual, *update, *queries, *keys, *values;
    Activations normed, attention_out;
    float *rope_cos_sin[ROPE_KIND_COUNT]; /* the cosine and the sine of each pair's angle */
    BatchItem *output_items;              /* room for the items of a batch that want logits */
    /* The activations inside the feed-forward networks, with a row for each token and each of its experts. */
    Activations inner;
    float *gate_and_up; /* for each thread, a batch's results for one strip of each of the two */
    size_t batch;
    Product *products; /* one for each network of a layer */

    /* Only a model with experts has the rest. */
    float *router_scores;
    Route *routes; /* n_experts_used for each token */
    MlpWork *expert_work;
    /* These have a row for each route. Each expert's rows lie together. */
    Activations expert_inputs;
    float *expert_outputs;
} CpuBackend;

bool cpu_forward(void *state, const Batch *batch, Error *err);
/* `out` gets d_model floats for each row of `input`. A row's output does not depend on the other rows. */
void mlps_run(const CpuBackend *cpu, const MlpWork *work, size_t count, const Activations *input, float *out);
/* Takes the first `tokens` rows of `cpu->normed` through their experts, into `cpu->update`. */
void experts_run(const CpuBackend *cpu, const CpuLayer *layer, size_t tokens);
