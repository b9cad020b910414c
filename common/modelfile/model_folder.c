/* Reads a model from a Hugging Face folder: config.json, tokenizer.json and safetensors files. */
#include <math.h>
#include <string.h>

#include "common/modelfile/model_file.h"
#include "common/modelfile/safetensors.h"
#include "common/modelfile/token_index.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static const cJSON *rope_settings(const cJSON *config) {
    return json_get(config, json_get(config, "rope_scaling") ? "rope_scaling" : "rope_parameters");
}

static const char *rope_type(const cJSON *config) {
    const cJSON *rope = rope_settings(config);
    const char *type = json_text(rope, json_get(rope, "rope_type") ? "rope_type" : "type");
    return type ? type : "default";
}

/* Linear scaling divides every frequency by the factor. Llama 3 divides only the low frequencies, leaves the
 * high ones alone, and blends the two in between. */
static void fill_rope_factors(ModelFile *model, const cJSON *config) {
    const cJSON *rope = rope_settings(config);
    double factor = json_number(rope, "factor", 1),
           trained = json_number(rope, "original_max_position_embeddings", 8192);
    double low = json_number(rope, "low_freq_factor", 1), high = json_number(rope, "high_freq_factor", 4);
    bool linear = text_equal(rope_type(config), "linear");
    float *factors = model_file_own_rope_factors(model, TENSOR_ROPE_FACTORS);
    for (size_t i = 0; i < model->shape.head_dim / 2; i++) {
        double wavelength =
            2 * M_PI * pow(model->shape.rope_theta, 2 * (double)i / (double)model->shape.head_dim);
        double smooth = fmin(fmax((trained / wavelength - low) / (high - low), 0), 1);
        factors[i] = (float)(linear ? factor : 1 / ((1 - smooth) / factor + smooth));
    }
}

/* Phi-3's first configurations call LongRoPE "su". */
static bool is_long_rope(const cJSON *config) {
    return text_equal(rope_type(config), "longrope") || text_equal(rope_type(config), "su");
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

static bool check_settings(const cJSON *config, Error *err) {
    const char *activation = json_text(config, "hidden_act"), *rope = rope_type(config);
    if (activation && !text_equal(activation, "silu"))
        return FAIL(err, "the activation '%.40s' is not supported", activation);
    if (json_flag(config, "attention_bias", false) || json_flag(config, "mlp_bias", false))
        return FAIL(err, "biases are not supported");
    if (json_flag(config, "use_sliding_window", false))
        return FAIL(err, "a sliding window in only some layers is not supported");
    if (json_number(config, "partial_rotary_factor",
                    json_number(rope_settings(config), "partial_rotary_factor", 1)) != 1)
        return FAIL(err, "RoPE over part of a head is not supported");
    return text_equal(rope, "default") || text_equal(rope, "linear") || text_equal(rope, "llama3") ||
           is_long_rope(config) || FAIL(err, "RoPE scaling of the type '%.40s' is not supported", rope);
}

bool model_file_check_config(const cJSON *config, Error *err) {
    if (!architecture_find(json_text(config, "model_type"), false, &(size_t){0}, err))
        return false;
    bool ok = check_settings(config, err);
    if (!ok)
        error_append(err, LLAMA_CPP_ADVICE);
    return ok;
}

static bool read_shape(ModelFile *model, const cJSON *config, Error *err) {
    double d_model = json_number(config, "hidden_size", 0),
           n_heads = json_number(config, "num_attention_heads", 0);
    model->shape = (ModelShape){
        .n_vocab = model_dimension(json_number(config, "vocab_size", 0)),
        .d_model = model_dimension(d_model),
        .d_ff = model_dimension(json_number(config, "intermediate_size", 0)),
        .n_layers = model_dimension(json_number(config, "num_hidden_layers", 0)),
        .n_heads = model_dimension(n_heads),
        .n_kv_heads = model_dimension(json_number(config, "num_key_value_heads", n_heads)),
        .head_dim = model_dimension(json_number(config, "head_dim", d_model / n_heads)),
        .n_ctx_train = model_dimension(json_number(config, "max_position_embeddings", 2048)),
        .rms_epsilon = (float)json_number(config, "rms_norm_eps", 1e-6),
        .rope_theta =
            (float)json_number(config, "rope_theta", json_number(rope_settings(config), "rope_theta", 10000)),
        .tied_embeddings = json_flag(config, "tie_word_embeddings", false),
        .rope_scaled = !text_equal(rope_type(config), "default") && !is_long_rope(config),
        /* Qwen's configurations give a sliding_window, but turn it off with use_sliding_window. */
        .sliding_window = json_flag(config, "use_sliding_window", true)
                              ? model_dimension(json_number(config, "sliding_window", 0))
                              : 0,
    };
    if (is_long_rope(config))
        read_long_rope(&model->shape, config);
    if (!architecture_find(json_text(config, "model_type"), false, &model->shape.architecture, err) ||
        !model_file_plan(model, err))
        return false;
    if (model->shape.rope_scaled)
        fill_rope_factors(model, config);
    return !is_long_rope(config) ||
           (fill_listed_factors(model, TENSOR_LONG_FACTORS, config, "long_factor", err) &&
            fill_listed_factors(model, TENSOR_SHORT_FACTORS, config, "short_factor", err));
}

/* Binds the tensors that one entry of the header holds. A fused entry holds several slices; `last` is the
 * last of them, and the loop walks back to the first. */
static bool bind_entry(const ModelFile *model, const Safetensors *file, const cJSON *entry, Tensor *last,
                       Error *err) {
    for (Tensor *tensor = last; !tensor->data; tensor--) {
        if (!safetensors_data(file, entry, tensor->stored_rows, tensor->columns, &tensor->type, &tensor->data,
                              err))
            return false;
        tensor_bind(tensor, file->mapping, tensor->data, model->shape.head_dim);
        if (tensor->first_row == 0)
            break;
    }
    return true;
}

static bool bind_shard(ModelFile *model, const TokenIndex *wanted, const char *path, Error *err) {
    MappedFile mapping;
    if (!mapped_file_open(&mapping, path, err))
        return false;
    Safetensors file;
    bool ok = safetensors_parse(&file, mapping, err);
    for (const cJSON *entry = ok ? file.header->child : NULL; ok && entry; entry = entry->next) {
        int32_t index = token_index_find(wanted, entry->string, strlen(entry->string));
        ok = index < 0 || bind_entry(model, &file, entry, &model->tensors[index], err);
    }
    *PUSH(model->mappings, model->mapping_count) = file.mapping;
    file.mapping = (MappedFile){0};
    safetensors_release(&file);
    return ok || FAIL_IN(err, "%s", path);
}

static bool bind_shards(ModelFile *model, const char *folder, const Strings *shards, Error *err) {
    Strings names = {0};
    for (size_t i = 0; i < model->tensor_count; i++)
        strings_add(&names, tensor_hf_name(&model->tensors[i]).text);
    TokenIndex wanted;
    token_index_init(&wanted, &names);
    bool ok = true;
    for (size_t i = 0; ok && i < shards->count; i++)
        ok = bind_shard(model, &wanted, shards->items[i], err);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = model->tensors[i].data || FAIL(err, "%s: the tensor %s is missing", folder, names.items[i]);
    token_index_release(&wanted);
    strings_release(&names);
    return ok;
}

bool model_file_read_folder(ModelFile *model, const char *folder, const Strings *shards, Error *err) {
    char *config_path = path_join(folder, "config.json"),
         *tokenizer_path = path_join(folder, "tokenizer.json");
    cJSON *config = json_read_file(config_path, err);
    bool ok = config != NULL;
    if (ok && !(model_file_check_config(config, err) && read_shape(model, config, err)))
        ok = FAIL_IN(err, "%s", config_path);
    ok = ok && bind_shards(model, folder, shards, err) && vocab_from_json(&model->vocab, tokenizer_path, err);
    cJSON_Delete(config);
    free(config_path);
    free(tokenizer_path);
    return ok;
}
