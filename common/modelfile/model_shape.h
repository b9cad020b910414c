/* A model's hyperparameters. With its row of ARCHITECTURES, they are the whole description of what a back end
 * computes. A step in brackets is left out if the model has no tensor for it.
 *
 *   x = embedding[token] * embedding_scale
 *   for each layer:
 *       h = rms_norm(x)
 *       q, k, v = query(h), key(h), value(h), [each plus its bias]
 *       [q, k = rms_norm of each head]
 *       q, k = the layer's RoPE of q, k
 *       u = output(softmax(attention_scale * q.k over the layer's window) * v)
 *       x += residual_scale * [rms_norm] u
 *       h = rms_norm(x)
 *       u = down(activation(gate(h)) * up(h)), or the weighted sum of that over the token's experts
 *       x += residual_scale * [rms_norm] u
 *   logits = output(rms_norm(x)) / logit_divisor
 *
 * Routing: p = softmax(router(h)). The token goes to the n_experts_used experts with the largest p, and of
 * equal ones to the first. Their weights are their p, divided by the sum of the chosen p unless
 * raw_expert_weights is set. A back end adds their outputs in an order that depends on that token alone. */
#pragma once

#include "common/modelfile/architecture.h"

enum { MOST_LAYERS = 1024, MOST_EXPERTS = 1024 };

/* YaRN leaves alone the RoPE frequencies that turn more than `beta_fast` times within the original context,
 * applies the whole scaling factor to those that turn less than `beta_slow` times, and blends in between. */
typedef struct {
    size_t n_ctx_orig; /* 0 without YaRN */
    float beta_fast, beta_slow;
    bool truncate; /* the blend starts and ends at a whole pair */
} Yarn;

typedef struct {
    size_t n_vocab;
    size_t d_model; /* the size of a token's hidden state; "hidden_size" in config.json */
    size_t d_ff;    /* the inner size of the feed-forward network, or of one expert; "intermediate_size" */
    size_t n_layers;
    size_t n_heads, n_kv_heads, head_dim;
    size_t n_ctx_train; /* the longest context that the model supports */
    float rms_epsilon, rope_theta;
    bool tied_embeddings; /* the embedding matrix is also the output matrix */
    ArchitectureId architecture;

    /* The experts in each layer, and how many of them a token goes to. Both are 0 in a dense model. */
    size_t n_experts, n_experts_used;
    bool raw_expert_weights;

    /* model_shape_complete replaces each 0 by the architecture's usual value. */
    float embedding_scale, attention_scale, residual_scale, logit_divisor;

    /* Back ends read the rest through model_shape_attention and model_file_rope. */
    size_t sliding_window;            /* 0 if no layer has one */
    bool full_attention[MOST_LAYERS]; /* the layers that are exempt from the window */
    float sliding_rope_theta;         /* 0 unless the layers with the window have a RoPE of their own */
    bool rope_scaled;                 /* each RoPE frequency is divided by its own factor, from a tensor */
    /* With LongRoPE, the original context length, up to which the short factors apply. Otherwise 0. */
    size_t n_ctx_orig;
    float rope_factor; /* of linear scaling or YaRN; model_shape_complete replaces 0 by 1 */
    Yarn yarn;
    float rope_attn_factor; /* the main RoPE's gain; model_shape_complete replaces 0 by 1 */
} ModelShape;

/* A model has up to two sets of RoPE frequencies. The second is never scaled. */
typedef enum { ROPE_MAIN, ROPE_SLIDING, ROPE_KIND_COUNT } RopeKind;

typedef struct {
    /* The most positions that a token attends to, its own included; 0 means all positions. */
    size_t window;
    RopeKind rope;
} LayerAttention;

LayerAttention model_shape_attention(const ModelShape *shape, size_t layer);

/* How many of the RopeKinds, from the first on, the model uses. */
static inline size_t model_shape_rope_count(const ModelShape *shape) {
    return shape->sliding_rope_theta > 0 ? 2 : 1;
}

/* How many feed-forward networks each layer holds. */
static inline size_t model_shape_mlp_count(const ModelShape *shape) {
    return shape->n_experts ? shape->n_experts : 1;
}

/* The rest is for the code that reads and writes each format. */

/* Converts a number from a file to a dimension. A number out of range gives 0, which model_shape_complete
 * refuses. */
size_t model_dimension(double value);
/* Gives full attention to the last of every `period` layers, or with a period of 0 to none. */
void model_shape_set_window_period(ModelShape *shape, size_t period);
/* The gain that YaRN has for a scaling factor, unless the model gives another. */
double yarn_usual_gain(double factor);
/* Fills in the members that were left at 0, and refuses a shape that cannot be run. */
bool model_shape_complete(ModelShape *shape, Error *err);
