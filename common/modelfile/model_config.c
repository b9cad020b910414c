/* Reads a model's shape from Hugging Face's config.json, as transformers 4 or 5 writes it. */
#include <math.h>

#include "common/modelfile/model_file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static const cJSON *all_rope_settings(const cJSON *config) {
    return json_get(config, json_get(config, "rope_scaling") ? "rope_scaling" : "rope_parameters");
}

/* The main RoPE's settings. A model with two kinds of layer may give settings for each kind. */
static const cJSON *rope_settings(const cJSON *config) {
    const cJSON *all = all_rope_settings(config), *full = json_get(all, "full_attention");
    return full ? full : all;
}

static const cJSON *sliding_rope_settings(const cJSON *config) {
    return json_get(all_rope_settings(config), "sliding_attention");
}

static const char *type_of(const cJSON *rope) {
    const char *type = json_text(rope, json_get(rope, "rope_type") ? "rope_type" : "type");
    return type ? type : "default";
}

static bool has_rope_type(const cJSON *config, const char *type) {
    return text_equal(type_of(rope_settings(config)), type);
}

/* Llama 3 divides the low frequencies by the factor, leaves the high ones alone, and blends in between. */
static void fill_llama3_factors(ModelFile *model, const cJSON *config) {
    const cJSON *rope = rope_settings(config);
    double factor = json_number(rope, "factor", 1),
           trained = json_number(rope, "original_max_position_embeddings", 8192);
    double low = json_number(rope, "low_freq_factor", 1), high = json_number(rope, "high_freq_factor", 4);
    float *factors = model_file_own_rope_factors(model, TENSOR_ROPE_FACTORS);
    for (size_t i = 0; i < model->shape.head_dim / 2; i++) {
        double wavelength =
            2 * M_PI * pow(model->shape.rope_theta, 2 * (double)i / (double)model->shape.head_dim);
        double smooth = fmin(fmax((trained / wavelength - low) / (high - low), 0), 1);
        factors[i] = (float)(1 / ((1 - smooth) / factor + smooth));
    }
}

/* Phi-3's first configurations call LongRoPE "su". */
static bool is_long_rope(const cJSON *config) {
    return has_rope_type(config, "longrope") || has_rope_type(config, "su");
}

static bool fill_listed_factors(ModelFile *model, TensorRole role, const cJSON *config, const char *key,
                                Error *err) {
    const cJSON *list = json_get(rope_settings(config), key), *item = NULL;
    if (!cJSON_IsArray(list) || (size_t)cJSON_GetArraySize(list) != model->shape.head_dim / 2)
        return FAIL(err, "%s must list %zu numbers", key, model->shape.head_dim / 2);
    float *factors = model_file_own_rope_factors(model, role);
    cJSON_ArrayForEach(item, list) {
        if (!(cJSON_GetNumberValue(item) > 0))
            return FAIL(err, "%s must list positive numbers", key);
        *factors++ = (float)item->valuedouble;
    }
    return true;
}

static void read_long_rope(ModelShape *shape, const cJSON *config) {
    const cJSON *rope = rope_settings(config);
    const char *key = "original_max_position_embeddings";
    double trained = json_number(config, key, json_number(rope, key, (double)shape->n_ctx_train)),
           factor = json_number(rope, "factor", (double)shape->n_ctx_train / trained);
    shape->n_ctx_orig = MAX(model_dimension(trained), 1);
    shape->rope_attn_factor =
        (float)json_number(rope, "attention_factor", factor > 1 ? sqrt(1 + log(factor) / log(trained)) : 1);
}

static void read_yarn(ModelShape *shape, const cJSON *rope) {
    double trained = json_number(rope, "original_max_position_embeddings", (double)shape->n_ctx_train),
           factor = json_number(rope, "factor", (double)shape->n_ctx_train / trained),
           mscale = json_number(rope, "mscale", 0), mscale_all = json_number(rope, "mscale_all_dim", 0),
           gain = yarn_usual_gain(factor);
    if (mscale != 0 && mscale_all != 0)
        gain = (1 + mscale * (gain - 1)) / (1 + mscale_all * (gain - 1));
    shape->yarn = (Yarn){MAX(model_dimension(trained), 1), (float)json_number(rope, "beta_fast", 0),
                         (float)json_number(rope, "beta_slow", 0), json_flag(rope, "truncate", true)};
    shape->rope_factor = (float)factor;
    shape->rope_attn_factor = (float)json_number(rope, "attention_factor", gain);
    /* Qwen's users turn YaRN on by adding these settings, and leave max_position_embeddings as it is. */
    shape->n_ctx_train = MAX(shape->n_ctx_train, model_dimension(factor * trained));
}

static void read_rope(ModelShape *shape, const cJSON *config) {
    const cJSON *rope = rope_settings(config);
    shape->rope_theta = (float)json_number(rope, "rope_theta", json_number(config, "rope_theta", 10000));
    shape->rope_scaled = has_rope_type(config, "llama3");
    if (has_rope_type(config, "linear"))
        shape->rope_factor = (float)json_number(rope, "factor", 1);
    else if (has_rope_type(config, "yarn"))
        read_yarn(shape, rope);
    else if (is_long_rope(config))
        read_long_rope(shape, config);
}

static bool check_rope(const cJSON *config, Error *err) {
    if (json_number(config, "partial_rotary_factor",
                    json_number(rope_settings(config), "partial_rotary_factor", 1)) != 1)
        return FAIL(err, "RoPE over part of a head is not supported");
    if (!text_equal(type_of(sliding_rope_settings(config)), "default"))
        return FAIL(err, "RoPE scaling in the layers with a sliding window is not supported");
    return has_rope_type(config, "default") || has_rope_type(config, "linear") ||
           has_rope_type(config, "llama3") || has_rope_type(config, "yarn") || is_long_rope(config) ||
           FAIL(err, "RoPE scaling of the type '%.40s' is not supported", type_of(rope_settings(config)));
}

/* Refuses the settings that would change the results, and that the engine does not implement. */
static bool check_settings(const Architecture *architecture, const cJSON *config, Error *err) {
    bool gelu = architecture->activation == ACTIVATION_GELU;
    const char *activation = json_text(config, gelu ? "hidden_activation" : "hidden_act");
    if (activation && !text_equal(activation, gelu ? "gelu_pytorch_tanh" : "silu"))
        return FAIL(err, "the activation '%.40s' is not supported", activation);
    if (json_flag(config, "attention_bias", false) || json_flag(config, "mlp_bias", false))
        return FAIL(err, "biases are not supported");
    if (json_flag(config, "use_sliding_window", false))
        return FAIL(err, "use_sliding_window is not supported");
    if (json_flag(config, "use_bidirectional_attention", false))
        return FAIL(err, "bidirectional attention is not supported");
    if (json_get(config, "attn_logit_softcapping") || json_get(config, "final_logit_softcapping"))
        return FAIL(err, "soft-capping of logits is not supported");
    if (json_number(config, "decoder_sparse_step", 1) != 1 || json_first_item(config, "mlp_only_layers"))
        return FAIL(err, "experts in only some layers are not supported");
    return check_rope(config, err);
}

/* Returns the language model's settings, with its architecture's defaults, or NULL if the engine cannot run
 * it. The caller deletes them. */
static cJSON *supported_settings(const cJSON *config, ArchitectureId *id, Error *err) {
    const char *type = json_text(config, "model_type");
    /* A Gemma 3 that also sees images has the language model's settings in a member. */
    bool nested = text_equal(type, "gemma3");
    if (!architecture_find(nested ? ARCHITECTURES[ARCH_GEMMA3].hf : type, false, id, err))
        return NULL;
    const Architecture *architecture = &ARCHITECTURES[*id];
    const cJSON *own = nested ? json_get(config, "text_config") : config;
    cJSON *settings = cJSON_IsObject(own) ? cJSON_Duplicate(own, true) : cJSON_CreateObject(),
          *defaults = cJSON_Parse(architecture->defaults ? architecture->defaults : "{}");
    for (const cJSON *usual = defaults->child; usual; usual = usual->next)
        if (!cJSON_GetObjectItemCaseSensitive(settings, usual->string))
            json_add_copy(settings, usual->string, usual);
    cJSON_Delete(defaults);
    if (check_settings(architecture, settings, err))
        return settings;
    error_append(err, LLAMA_CPP_ADVICE);
    cJSON_Delete(settings);
    return NULL;
}

bool model_file_check_config(const cJSON *config, Error *err) {
    cJSON *settings = supported_settings(config, &(ArchitectureId){0}, err);
    bool supported = settings != NULL;
    cJSON_Delete(settings);
    return supported;
}

static ModelShape read_sizes(const cJSON *config, ArchitectureId architecture) {
    double d_model = json_number(config, "hidden_size", 0),
           n_heads = json_number(config, "num_attention_heads", 0);
    return (ModelShape){
        .n_vocab = model_dimension(json_number(config, "vocab_size", 0)),
        .d_model = model_dimension(d_model),
        .d_ff = model_dimension(json_number(config, "intermediate_size", 0)),
        .n_layers = model_dimension(json_number(config, "num_hidden_layers", 0)),
        .n_heads = model_dimension(n_heads),
        .n_kv_heads = model_dimension(json_number(config, "num_key_value_heads", n_heads)),
        .head_dim = model_dimension(json_number(config, "head_dim", d_model / n_heads)),
        .n_ctx_train = model_dimension(json_number(config, "max_position_embeddings", 2048)),
        .rms_epsilon = (float)json_number(config, "rms_norm_eps", 1e-6),
        .tied_embeddings = json_flag(config, "tie_word_embeddings", false),
        .architecture = architecture,
        /* Qwen's configurations give a sliding_window, but turn it off with use_sliding_window. */
        .sliding_window = json_flag(config, "use_sliding_window", true)
                              ? model_dimension(json_number(config, "sliding_window", 0))
                              : 0,
    };
}

static void read_experts(ModelShape *shape, const cJSON *config) {
    shape->n_experts =
        model_dimension(json_number(config, "num_local_experts", json_number(config, "num_experts", 0)));
    shape->n_experts_used = model_dimension(json_number(config, "num_experts_per_tok", 0));
    shape->d_ff = model_dimension(json_number(config, "moe_intermediate_size", (double)shape->d_ff));
    shape->raw_expert_weights = !json_flag(config, "norm_topk_prob", true);
}

static void read_multipliers(ModelShape *shape, const cJSON *config) {
    shape->embedding_scale = (float)json_number(config, "embedding_multiplier", 0);
    shape->attention_scale = (float)json_number(config, "attention_multiplier", 0);
    shape->residual_scale = (float)json_number(config, "residual_multiplier", 0);
    shape->logit_divisor = (float)json_number(config, "logits_scaling", 0);
}

static bool read_layer_kinds(ModelShape *shape, const cJSON *config, size_t usual_period, Error *err) {
    shape->sliding_rope_theta = (float)json_number(sliding_rope_settings(config), "rope_theta",
                                                   json_number(config, "rope_local_base_freq", 0));
    model_shape_set_window_period(
        shape, model_dimension(json_number(config, "sliding_window_pattern", (double)usual_period)));
    size_t layer = 0;
    for (const cJSON *kind = json_first_item(config, "layer_types"); kind; kind = kind->next, layer++) {
        bool full = text_equal(cJSON_GetStringValue(kind), "full_attention");
        if (!full && !text_equal(cJSON_GetStringValue(kind), "sliding_attention"))
            return FAIL(err, "layer_types may list only full_attention and sliding_attention");
        if (layer < MOST_LAYERS)
            shape->full_attention[layer] = full;
    }
    return !layer || layer == shape->n_layers ||
           FAIL(err, "layer_types lists %zu layers, and the model has %zu", layer, shape->n_layers);
}

static bool read_shape(ModelShape *shape, const cJSON *config, ArchitectureId id, Error *err) {
    const Architecture *architecture = &ARCHITECTURES[id];
    *shape = read_sizes(config, id);
    read_rope(shape, config);
    if (architecture->experts.router)
        read_experts(shape, config);
    if (architecture->has_multipliers)
        read_multipliers(shape, config);
    if (json_get(config, "query_pre_attn_scalar"))
        shape->attention_scale = (float)(1 / sqrt(json_number(config, "query_pre_attn_scalar", 0)));
    return !architecture->window_period || read_layer_kinds(shape, config, architecture->window_period, err);
}

bool model_file_read_config(ModelFile *model, const cJSON *config, Error *err) {
    ArchitectureId id = 0;
    cJSON *settings = supported_settings(config, &id, err);
    bool ok = settings && read_shape(&model->shape, settings, id, err) && model_file_plan(model, err);
    if (ok && model->shape.rope_scaled)
        fill_llama3_factors(model, settings);
    if (ok && model->shape.n_ctx_orig)
        ok = fill_listed_factors(model, TENSOR_LONG_FACTORS, settings, "long_factor", err) &&
             fill_listed_factors(model, TENSOR_SHORT_FACTORS, settings, "short_factor", err);
    cJSON_Delete(settings);
    return ok;
}
