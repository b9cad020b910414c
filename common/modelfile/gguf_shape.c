/* The keys of a GGUF file that give a model's shape, with llama.cpp's defaults. */
#include "common/modelfile/gguf_shape.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

typedef struct {
    const Gguf *gguf;
    const Architecture *architecture;
} ShapeKeys;

typedef struct {
    char text[96];
} KeyName;

static KeyName key_of(ShapeKeys keys, const char *key) {
    KeyName name;
    snprintf(name.text, sizeof name.text, "%s.%s", keys.architecture->gguf, key);
    return name;
}

static double setting(ShapeKeys keys, const char *key, double fallback) {
    return gguf_number(keys.gguf, key_of(keys, key).text, fallback);
}

static void read_sizes(ShapeKeys keys, ModelShape *shape) {
    double d_model = setting(keys, "embedding_length", 0), n_heads = setting(keys, "attention.head_count", 0);
    shape->d_model = model_dimension(d_model);
    shape->d_ff = model_dimension(setting(keys, "feed_forward_length", 0));
    shape->n_layers = model_dimension(setting(keys, "block_count", 0));
    shape->n_heads = model_dimension(n_heads);
    shape->n_kv_heads = model_dimension(setting(keys, "attention.head_count_kv", n_heads));
    shape->head_dim = model_dimension(setting(keys, "attention.key_length", d_model / n_heads));
    shape->n_ctx_train = model_dimension(setting(keys, "context_length", 0));
    shape->rms_epsilon = (float)setting(keys, "attention.layer_norm_rms_epsilon", 0);
    shape->sliding_window = model_dimension(setting(keys, "attention.sliding_window", 0));
}

static void read_experts(ShapeKeys keys, ModelShape *shape) {
    shape->n_experts = model_dimension(setting(keys, "expert_count", 0));
    shape->n_experts_used = model_dimension(setting(keys, "expert_used_count", 0));
    if (!shape->n_experts)
        return;
    shape->d_ff = model_dimension(setting(keys, "expert_feed_forward_length", (double)shape->d_ff));
    shape->raw_expert_weights = setting(keys, "expert_weights_norm", true) == 0;
}

static void read_scales(ShapeKeys keys, ModelShape *shape) {
    /* Gemma 3 27B scales its attention by d_model / n_heads in place of the head size. Its published files do
     * not say so, and llama.cpp knows it by its count of layers. */
    bool is_27b = shape->architecture == ARCH_GEMMA3 && shape->n_layers == 62;
    shape->attention_scale = (float)setting(
        keys, "attention.scale", is_27b ? sqrt((double)shape->n_heads / (double)shape->d_model) : 0);
    if (!keys.architecture->has_multipliers)
        return;
    shape->embedding_scale = (float)setting(keys, "embedding_scale", 0);
    shape->residual_scale = (float)setting(keys, "residual_scale", 0);
    shape->logit_divisor = (float)setting(keys, "logit_scale", 0);
}

/* The pattern is either a period, or a flag for each layer that says whether it has the window. */
static void read_layer_kinds(ShapeKeys keys, ModelShape *shape) {
    static const char KEY[] = "attention.sliding_window_pattern";
    const GgufKey *pattern = gguf_key(keys.gguf, key_of(keys, KEY).text);
    bool listed = pattern && (pattern->count > 1 || pattern->type == GGUF_BOOL);
    shape->sliding_rope_theta = (float)setting(keys, "rope.freq_base_swa", 0);
    if (!listed)
        model_shape_set_window_period(
            shape, model_dimension(setting(keys, KEY, (double)keys.architecture->window_period)));
    for (size_t layer = 0; listed && layer < MIN(pattern->count, (size_t)MOST_LAYERS); layer++)
        shape->full_attention[layer] = gguf_element(pattern, layer) == 0;
}

static void read_yarn(ShapeKeys keys, ModelShape *shape) {
    double trained = setting(keys, "rope.scaling.original_context_length", (double)shape->n_ctx_train);
    shape->yarn =
        (Yarn){MAX(model_dimension(trained), 1), (float)setting(keys, "rope.scaling.yarn_beta_fast", 0),
               (float)setting(keys, "rope.scaling.yarn_beta_slow", 0),
               setting(keys, "rope.scaling.yarn_truncate", true) != 0};
    shape->rope_attn_factor *= (float)yarn_usual_gain(shape->rope_factor);
    shape->n_ctx_train = MAX(shape->n_ctx_train, model_dimension(shape->rope_factor * trained));
}

static bool read_rope(ShapeKeys keys, bool long_rope, ModelShape *shape, Error *err) {
    shape->rope_theta = (float)setting(keys, "rope.freq_base", 10000);
    shape->rope_attn_factor = (float)setting(keys, "rope.scaling.attn_factor", 1);
    if (long_rope)
        shape->n_ctx_orig = model_dimension(setting(keys, "rope.scaling.original_context_length", 4096));
    char *type = gguf_text(keys.gguf, key_of(keys, "rope.scaling.type").text);
    bool yarn = text_equal(type, "yarn"), by_factor = yarn || !type || text_equal(type, "linear"),
         ok = by_factor || text_equal(type, "none") || text_equal(type, "longrope") ||
              FAIL(err, "RoPE scaling of the type '%.40s' is not supported", type);
    free(type);
    if (by_factor && !shape->rope_scaled && !long_rope) {
        shape->rope_factor =
            (float)setting(keys, "rope.scaling.factor", setting(keys, "rope.scale_linear", 1));
        if (yarn)
            read_yarn(keys, shape);
    }
    return ok;
}

/* Refuses the settings that would change the results, and that the engine does not implement. */
static bool check_settings(ShapeKeys keys, const ModelShape *shape, Error *err) {
    if (shape->head_dim &&
        setting(keys, "rope.dimension_count", (double)shape->head_dim) != (double)shape->head_dim)
        return FAIL(err, "RoPE over part of a head is not supported");
    /* Granite's files use this key to turn RoPE off. */
    if (keys.architecture->has_multipliers && setting(keys, "rope.scaling.finetuned", true) == 0)
        return FAIL(err, "attention without RoPE is not supported");
    if (setting(keys, "expert_shared_feed_forward_length", 0) != 0)
        return FAIL(err, "shared experts are not supported");
    return setting(keys, "final_logit_softcapping", 0) == 0 ||
           FAIL(err, "soft-capping of logits is not supported");
}

bool gguf_read_shape(const Gguf *gguf, bool long_rope, ModelShape *shape, Error *err) {
    ShapeKeys keys = {gguf, &ARCHITECTURES[shape->architecture]};
    read_sizes(keys, shape);
    read_experts(keys, shape);
    read_scales(keys, shape);
    if (keys.architecture->window_period)
        read_layer_kinds(keys, shape);
    bool ok = read_rope(keys, long_rope, shape, err) && check_settings(keys, shape, err);
    if (!ok)
        error_append(err, LLAMA_CPP_ADVICE);
    return ok;
}
