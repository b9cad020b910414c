/* The keys of a GGUF file, under the names that llama.cpp reads. */
#include "common/modelfile/gguf_metadata.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

typedef struct {
    Buf bytes;
    uint64_t count;
    const char *architecture; /* the prefix of every key name that starts with a dot */
} GgufMetadata;

void gguf_put_integer(Buf *out, uint64_t value, size_t size) {
    buf_add(out, &value, size);
}

void gguf_put_text(Buf *out, const char *text) {
    gguf_put_integer(out, strlen(text), 8);
    buf_puts(out, text);
}

static Buf *begin_key(GgufMetadata *keys, const char *name, GgufType type) {
    keys->count++;
    char *whole = xprintf("%s%s", *name == '.' ? keys->architecture : "", name);
    gguf_put_text(&keys->bytes, whole);
    free(whole);
    gguf_put_integer(&keys->bytes, type, 4);
    return &keys->bytes;
}

static Buf *begin_array(GgufMetadata *keys, const char *name, GgufType type, size_t count) {
    gguf_put_integer(begin_key(keys, name, GGUF_ARRAY), type, 4);
    gguf_put_integer(&keys->bytes, count, 8);
    return &keys->bytes;
}

static void add_u32(GgufMetadata *keys, const char *name, size_t value) {
    gguf_put_integer(begin_key(keys, name, GGUF_U32), value, 4);
}

static void add_f32(GgufMetadata *keys, const char *name, float value) {
    buf_add(begin_key(keys, name, GGUF_F32), &value, sizeof value);
}

static void add_flag(GgufMetadata *keys, const char *name, bool value) {
    gguf_put_integer(begin_key(keys, name, GGUF_BOOL), value, 1);
}

static void add_text(GgufMetadata *keys, const char *name, const char *text) {
    if (text)
        gguf_put_text(begin_key(keys, name, GGUF_STRING), text);
}

static void add_token(GgufMetadata *keys, const char *name, int32_t id) {
    if (id != NO_TOKEN)
        add_u32(keys, name, (size_t)id);
}

static void add_strings(GgufMetadata *keys, const char *name, const Strings *list) {
    begin_array(keys, name, GGUF_STRING, list->count);
    for (size_t i = 0; i < list->count; i++)
        gguf_put_text(&keys->bytes, list->items[i]);
}

static void add_rope(GgufMetadata *keys, const ModelShape *shape) {
    const Yarn *yarn = &shape->yarn;
    add_f32(keys, ".rope.freq_base", shape->rope_theta);
    add_u32(keys, ".rope.dimension_count", shape->head_dim);
    if (yarn->n_ctx_orig || shape->rope_factor != 1) {
        add_text(keys, ".rope.scaling.type", yarn->n_ctx_orig ? "yarn" : "linear");
        add_f32(keys, ".rope.scaling.factor", shape->rope_factor);
    }
    if (yarn->n_ctx_orig) {
        add_u32(keys, ".rope.scaling.original_context_length", yarn->n_ctx_orig);
        /* llama.cpp multiplies YaRN's usual gain by this key. */
        add_f32(keys, ".rope.scaling.attn_factor",
                shape->rope_attn_factor / (float)yarn_usual_gain(shape->rope_factor));
        add_f32(keys, ".rope.scaling.yarn_beta_fast", yarn->beta_fast);
        add_f32(keys, ".rope.scaling.yarn_beta_slow", yarn->beta_slow);
        add_flag(keys, ".rope.scaling.yarn_truncate", yarn->truncate);
    } else if (shape->n_ctx_orig) {
        add_u32(keys, ".rope.scaling.original_context_length", shape->n_ctx_orig);
        add_f32(keys, ".rope.scaling.attn_factor", shape->rope_attn_factor);
    }
}

/* The pattern is written as a period if it has one, since that is all that older llama.cpp reads. */
static void add_layer_kinds(GgufMetadata *keys, const ModelShape *shape) {
    static const char KEY[] = ".attention.sliding_window_pattern";
    add_f32(keys, ".rope.freq_base_swa", shape->sliding_rope_theta);
    size_t period = 1;
    while (period <= shape->n_layers && !shape->full_attention[period - 1])
        period++;
    ModelShape periodic = *shape;
    model_shape_set_window_period(&periodic, period);
    if (memcmp(periodic.full_attention, shape->full_attention, shape->n_layers * sizeof(bool)) == 0) {
        add_u32(keys, KEY, period);
        return;
    }
    begin_array(keys, KEY, GGUF_BOOL, shape->n_layers);
    for (size_t layer = 0; layer < shape->n_layers; layer++)
        gguf_put_integer(&keys->bytes, !shape->full_attention[layer], 1);
}

static void add_experts(GgufMetadata *keys, const ModelShape *shape) {
    add_u32(keys, ".expert_count", shape->n_experts);
    add_u32(keys, ".expert_used_count", shape->n_experts_used);
    add_u32(keys, ".expert_feed_forward_length", shape->d_ff);
    add_flag(keys, ".expert_weights_norm", !shape->raw_expert_weights);
}

static void add_scales(GgufMetadata *keys, const ModelShape *shape) {
    if (shape->attention_scale != 1 / sqrtf((float)shape->head_dim))
        add_f32(keys, ".attention.scale", shape->attention_scale);
    if (!ARCHITECTURES[shape->architecture].has_multipliers)
        return;
    add_f32(keys, ".embedding_scale", shape->embedding_scale);
    add_f32(keys, ".residual_scale", shape->residual_scale);
    add_f32(keys, ".logit_scale", shape->logit_divisor);
}

static void add_shape(GgufMetadata *keys, const ModelShape *shape) {
    add_u32(keys, ".vocab_size", shape->n_vocab);
    add_u32(keys, ".context_length", shape->n_ctx_train);
    add_u32(keys, ".embedding_length", shape->d_model);
    add_u32(keys, ".block_count", shape->n_layers);
    add_u32(keys, ".feed_forward_length", shape->d_ff);
    add_u32(keys, ".attention.head_count", shape->n_heads);
    add_u32(keys, ".attention.head_count_kv", shape->n_kv_heads);
    add_u32(keys, ".attention.key_length", shape->head_dim);
    add_u32(keys, ".attention.value_length", shape->head_dim);
    add_f32(keys, ".attention.layer_norm_rms_epsilon", shape->rms_epsilon);
    add_rope(keys, shape);
    add_scales(keys, shape);
    if (shape->sliding_window)
        add_u32(keys, ".attention.sliding_window", shape->sliding_window);
    if (ARCHITECTURES[shape->architecture].window_period)
        add_layer_kinds(keys, shape);
    if (shape->n_experts)
        add_experts(keys, shape);
}

static void add_vocab(GgufMetadata *keys, const Vocab *vocab) {
    size_t count = vocab->tokens.count;
    add_text(keys, "tokenizer.ggml.model", vocab->pre_tokenizer ? "gpt2" : "llama");
    add_text(keys, "tokenizer.ggml.pre", vocab->pre_tokenizer ? vocab->pre_tokenizer->name : "default");
    add_strings(keys, "tokenizer.ggml.tokens", &vocab->tokens);
    begin_array(keys, "tokenizer.ggml.token_type", GGUF_I32, count);
    for (size_t id = 0; id < count; id++)
        gguf_put_integer(&keys->bytes, vocab->types[id], 4);
    if (vocab->pre_tokenizer)
        add_strings(keys, "tokenizer.ggml.merges", &vocab->merges);
    else
        buf_add(begin_array(keys, "tokenizer.ggml.scores", GGUF_F32, count), vocab->scores,
                count * sizeof(float));
    add_token(keys, "tokenizer.ggml.bos_token_id", vocab->bos);
    add_token(keys, "tokenizer.ggml.eos_token_id", vocab->eos);
    add_token(keys, "tokenizer.ggml.eot_token_id", vocab->eot);
    add_token(keys, "tokenizer.ggml.unknown_token_id", vocab->unknown);
    add_flag(keys, "tokenizer.ggml.add_bos_token", vocab->add_bos);
    add_flag(keys, "tokenizer.ggml.add_space_prefix", vocab->space_prefix != PREFIX_NEVER);
    add_text(keys, "tokenizer.chat_template", vocab->chat_template);
}

void gguf_put_metadata(Buf *out, const ModelFile *model, const GgufOutput *output) {
    GgufMetadata keys = {.architecture = ARCHITECTURES[model->shape.architecture].gguf};
    add_text(&keys, "general.architecture", keys.architecture);
    add_text(&keys, "general.name", output->name);
    add_u32(&keys, "general.file_type", weight_file_type(output->type));
    add_u32(&keys, "general.quantization_version", 2);
    add_shape(&keys, &model->shape);
    add_vocab(&keys, &model->vocab);
    gguf_put_integer(out, keys.count, 8);
    buf_add(out, keys.bytes.data, keys.bytes.length);
    buf_release(&keys.bytes);
}
