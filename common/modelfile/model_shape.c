/* The defaults of a model's shape, and the checks on it. */
#include "common/modelfile/model_shape.h"

#include <math.h>

#include "common/modelfile/vocab.h"
#include "common/util/alloc.h"

/* These limits are well above any public model, and low enough that no product of them overflows. Each expert
 * is listed in memory before its weights are looked for, so the experts of all layers have a limit too. */
enum { LARGEST_DIMENSION = 1 << 24, WIDEST_LAYER = 1 << 18, MOST_EXPERTS_IN_ALL = 1 << 16 };

LayerAttention model_shape_attention(const ModelShape *shape, size_t layer) {
    if (!shape->sliding_window || shape->full_attention[layer])
        return (LayerAttention){0, ROPE_MAIN};
    return (LayerAttention){shape->sliding_window, shape->sliding_rope_theta > 0 ? ROPE_SLIDING : ROPE_MAIN};
}

size_t model_dimension(double value) {
    return value >= 1 && value <= LARGEST_DIMENSION ? (size_t)value : 0;
}

void model_shape_set_window_period(ModelShape *shape, size_t period) {
    for (size_t layer = 0; layer < MOST_LAYERS; layer++)
        shape->full_attention[layer] = period && (layer + 1) % period == 0;
}

double yarn_usual_gain(double factor) {
    return factor > 1 ? 1 + 0.1 * log(factor) : 1;
}

static bool check_size(const char *name, size_t value, size_t most, Error *err) {
    return (value && value <= most) ||
           FAIL(err, "the model's %s is missing or out of range (1 to %zu)", name, most);
}

static bool check_sizes(const ModelShape *shape, Error *err) {
    return check_size("vocabulary size", shape->n_vocab, LARGEST_VOCAB, err) &&
           check_size("embedding width", shape->d_model, WIDEST_LAYER, err) &&
           check_size("feed-forward width", shape->d_ff, WIDEST_LAYER, err) &&
           check_size("layer count", shape->n_layers, MOST_LAYERS, err) &&
           check_size("attention width", shape->n_heads * shape->head_dim, WIDEST_LAYER, err) &&
           check_size("KV head count", shape->n_kv_heads, shape->n_heads, err) &&
           check_size("context length", shape->n_ctx_train, LARGEST_DIMENSION, err) &&
           ((shape->n_heads % shape->n_kv_heads == 0 && shape->head_dim % 2 == 0) ||
            FAIL(err, "%zu heads of size %zu do not fit %zu KV heads and RoPE", shape->n_heads,
                 shape->head_dim, shape->n_kv_heads));
}

static bool check_experts(const ModelShape *shape, Error *err) {
    if (!shape->n_experts && !shape->n_experts_used && !ARCHITECTURES[shape->architecture].experts.router)
        return true;
    return check_size("expert count", shape->n_experts,
                      MIN((size_t)MOST_EXPERTS, MOST_EXPERTS_IN_ALL / shape->n_layers), err) &&
           check_size("count of experts per token", shape->n_experts_used, shape->n_experts, err);
}

/* Replaces a 0 by `usual`, and then checks the value. */
static bool complete_factor(const char *name, float *value, float usual, Error *err) {
    *value = *value == 0 ? usual : *value;
    return (*value > 0 && isfinite(*value)) || FAIL(err, "the model's %s must be positive and finite", name);
}

static bool complete_rope(ModelShape *shape, Error *err) {
    return complete_factor("RoPE base", &shape->rope_theta, 0, err) &&
           complete_factor("RoPE scaling factor", &shape->rope_factor, 1, err) &&
           complete_factor("RoPE gain", &shape->rope_attn_factor, 1, err) &&
           (!ARCHITECTURES[shape->architecture].window_period ||
            complete_factor("RoPE base for sliding windows", &shape->sliding_rope_theta, 10000, err)) &&
           (!shape->yarn.n_ctx_orig || (complete_factor("YaRN beta_fast", &shape->yarn.beta_fast, 32, err) &&
                                        complete_factor("YaRN beta_slow", &shape->yarn.beta_slow, 1, err)));
}

bool model_shape_complete(ModelShape *shape, Error *err) {
    float embedding_scale =
        ARCHITECTURES[shape->architecture].scales_embeddings ? sqrtf((float)shape->d_model) : 1;
    return check_sizes(shape, err) && check_experts(shape, err) &&
           complete_factor("norm epsilon", &shape->rms_epsilon, 0, err) &&
           complete_factor("embedding scale", &shape->embedding_scale, embedding_scale, err) &&
           complete_factor("attention scale", &shape->attention_scale, 1 / sqrtf((float)shape->head_dim),
                           err) &&
           complete_factor("residual scale", &shape->residual_scale, 1, err) &&
           complete_factor("logit scale", &shape->logit_divisor, 1, err) && complete_rope(shape, err);
}
