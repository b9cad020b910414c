#include "common/modelfile/model_file.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/modelfile/safetensors.h"

/* Well above any public model, and low enough that no product of them overflows. */
enum { LARGEST_DIMENSION = 1 << 24, MOST_LAYERS = 1024, WIDEST_LAYER = 1 << 18 };

static const struct {
    const char *gguf, *hub;
} NAMES[TENSOR_ROLE_COUNT] = {
    [TENSOR_EMBEDDING] = {"token_embd", "model.embed_tokens"},
    [TENSOR_OUTPUT_NORM] = {"output_norm", "model.norm"},
    [TENSOR_OUTPUT] = {"output", "lm_head"},
    [TENSOR_ROPE_FACTORS] = {"rope_freqs", NULL},
    [TENSOR_ATTENTION_NORM] = {"attn_norm", "input_layernorm"},
    [TENSOR_QUERY] = {"attn_q", "self_attn.q_proj"},
    [TENSOR_KEY] = {"attn_k", "self_attn.k_proj"},
    [TENSOR_VALUE] = {"attn_v", "self_attn.v_proj"},
    [TENSOR_ATTENTION_OUTPUT] = {"attn_output", "self_attn.o_proj"},
    [TENSOR_FFN_NORM] = {"ffn_norm", "post_attention_layernorm"},
    [TENSOR_GATE] = {"ffn_gate", "mlp.gate_proj"},
    [TENSOR_UP] = {"ffn_up", "mlp.up_proj"},
    [TENSOR_DOWN] = {"ffn_down", "mlp.down_proj"},
};

static TensorName name_of(const Tensor *tensor, const char *layers, const char *stem) {
    TensorName name = {""};
    if (tensor->role >= TENSOR_ATTENTION_NORM)
        snprintf(name.text, sizeof name.text, "%s.%zu.%s.weight", layers, tensor->layer, stem);
    else if (stem)
        snprintf(name.text, sizeof name.text, "%s.weight", stem);
    return name;
}

TensorName tensor_gguf_name(const Tensor *tensor) {
    return name_of(tensor, "blk", NAMES[tensor->role].gguf);
}

TensorName tensor_hub_name(const Tensor *tensor) {
    return name_of(tensor, "model.layers", NAMES[tensor->role].hub);
}

const uint8_t *tensor_row(const Tensor *tensor, size_t row) {
    size_t head = tensor->rotated_head;
    if (head)
        row = row / head * head + row % head / 2 + row % 2 * (head / 2);
    return tensor->data + row * weight_row_bytes(tensor->type, tensor->columns);
}

size_t model_dimension(double value) {
    return value >= 1 && value <= LARGEST_DIMENSION ? (size_t)value : 0;
}

static bool check_shape(const ModelShape *shape, Error *err) {
    const struct {
        const char *name;
        size_t value, most;
    } sizes[] = {
        {"vocabulary size", shape->vocab, LARGEST_VOCAB},
        {"embedding width", shape->width, WIDEST_LAYER},
        {"feed-forward width", shape->hidden, WIDEST_LAYER},
        {"layer count", shape->layers, MOST_LAYERS},
        {"attention width", shape->heads * shape->head_size, WIDEST_LAYER},
        {"KV head count", shape->kv_heads, shape->heads},
        {"context length", shape->context, LARGEST_DIMENSION},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (!sizes[i].value || sizes[i].value > sizes[i].most)
            return FAIL(err, "the model's %s is missing or out of range", sizes[i].name);
    if (shape->heads % shape->kv_heads || shape->head_size % 2)
        return FAIL(err, "%zu heads of size %zu do not fit %zu KV heads and RoPE", shape->heads,
                    shape->head_size, shape->kv_heads);
    return (shape->rms_epsilon > 0 && shape->rope_theta > 0) ||
           FAIL(err, "the model's norm epsilon and RoPE base must be positive");
}

bool model_file_plan(ModelFile *model, Error *err) {
    const ModelShape *shape = &model->shape;
    if (!check_shape(shape, err))
        return false;
    size_t width = shape->width, queries = shape->heads * shape->head_size,
           keys = shape->kv_heads * shape->head_size;
    const size_t sizes[TENSOR_ROLE_COUNT][2] = {
        [TENSOR_EMBEDDING] = {shape->vocab, width},
        [TENSOR_OUTPUT_NORM] = {1, width},
        [TENSOR_OUTPUT] = {shape->tied ? 0 : shape->vocab, width},
        [TENSOR_ROPE_FACTORS] = {shape->rope_scaled, shape->head_size / 2},
        [TENSOR_ATTENTION_NORM] = {1, width},
        [TENSOR_QUERY] = {queries, width},
        [TENSOR_KEY] = {keys, width},
        [TENSOR_VALUE] = {keys, width},
        [TENSOR_ATTENTION_OUTPUT] = {width, queries},
        [TENSOR_FFN_NORM] = {1, width},
        [TENSOR_GATE] = {shape->hidden, width},
        [TENSOR_UP] = {shape->hidden, width},
        [TENSOR_DOWN] = {width, shape->hidden},
    };
    for (size_t layer = 0; layer < shape->layers; layer++)
        for (TensorRole role = layer ? TENSOR_ATTENTION_NORM : 0; role < TENSOR_ROLE_COUNT; role++)
            if (sizes[role][0])
                *PUSH(model->tensors, model->tensor_count) =
                    (Tensor){.role = role, .layer = layer, .rows = sizes[role][0], .columns = sizes[role][1]};
    return true;
}

const Tensor *model_file_tensor(const ModelFile *model, TensorRole role, size_t layer) {
    for (size_t i = 0; i < model->tensor_count; i++)
        if (model->tensors[i].role == role && model->tensors[i].layer == layer)
            return &model->tensors[i];
    return NULL;
}

float *model_file_own_rope_factors(ModelFile *model) {
    Tensor *tensor = (Tensor *)model_file_tensor(model, TENSOR_ROPE_FACTORS, 0);
    model->rope_factors = xcalloc(tensor->columns, sizeof(float));
    tensor->type = WEIGHT_F32;
    tensor->data = (const uint8_t *)model->rope_factors;
    return model->rope_factors;
}

/* The folder of safetensors that `path` means, or NULL if it should be a GGUF file. */
static char *folder_of(const char *path) {
    if (file_is_folder(path))
        return xstrdup(path);
    return text_ends_with(path, ".safetensors") && file_exists(path) ? path_parent(path) : NULL;
}

static bool list_shards(const char *folder, Strings *shards, Error *err) {
    char *index = path_join(folder, SAFETENSORS_INDEX);
    Strings names = {0};
    bool indexed = file_exists(index), ok = true;
    if (indexed)
        ok = safetensors_read_index(index, &names, err);
    else
        file_list(folder, &names);
    bool single = !indexed && strings_contain(&names, SAFETENSORS_SINGLE);
    for (size_t i = 0; i < names.count; i++)
        if (indexed || text_ends_with(names.items[i], single ? SAFETENSORS_SINGLE : ".safetensors"))
            strings_adopt(shards, path_join(folder, names.items[i]));
    strings_release(&names);
    free(index);
    return ok && (shards->count || FAIL(err, "the folder %s holds no .safetensors file", folder));
}

bool model_file_parts(const char *path, Strings *parts, Error *err) {
    char *folder = folder_of(path);
    if (!folder) {
        gguf_part_names(path, parts);
        return true;
    }
    bool ok = list_shards(folder, parts, err);
    static const char *const SETTINGS[] = {"config.json", "tokenizer.json"};
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        char *file = path_join(folder, SETTINGS[i]);
        if (file_exists(file))
            strings_add(parts, file);
        free(file);
    }
    free(folder);
    return ok;
}

bool model_file_open(ModelFile *model, const char *path, Error *err) {
    *model = (ModelFile){0};
    Strings parts = {0};
    char *folder = folder_of(path);
    if (!folder)
        gguf_part_names(path, &parts);
    bool ok = folder ? list_shards(folder, &parts, err) && model_file_read_folder(model, folder, &parts, err)
                     : model_file_read_gguf(model, &parts, err);
    if (ok && model->vocab.tokens.count > model->shape.vocab)
        ok = FAIL(err, "%s: the tokenizer has %zu tokens, and the model only %zu", path,
                  model->vocab.tokens.count, model->shape.vocab);
    if (ok)
        vocab_pad(&model->vocab, model->shape.vocab);
    strings_release(&parts);
    free(folder);
    return ok;
}

bool model_file_open_vocab(Vocab *vocab, const char *path, Error *err) {
    vocab_init(vocab);
    char *folder = folder_of(path);
    bool ok = false;
    if (folder || text_ends_with(path, ".json")) {
        char *json = folder ? path_join(folder, "tokenizer.json") : xstrdup(path);
        ok = vocab_from_json(vocab, json, err);
        free(json);
    } else {
        Mapping mapping;
        Gguf gguf = {0};
        ok = mapping_open(&mapping, path, err) &&
             ((gguf_parse(&gguf, mapping, err) && vocab_from_gguf(vocab, &gguf, err)) ||
              FAIL_IN(err, "%s", path));
        gguf_release(&gguf);
    }
    free(folder);
    return ok;
}

float *model_file_rope_frequencies(const ModelFile *model) {
    size_t pairs = model->shape.head_size / 2;
    const Tensor *factors = model_file_tensor(model, TENSOR_ROPE_FACTORS, 0);
    float *frequencies = xcalloc(pairs, sizeof(float));
    if (factors)
        WEIGHT_TYPES[factors->type].decode(factors->data, frequencies, pairs);
    for (size_t i = 0; i < pairs; i++)
        frequencies[i] =
            1 / powf(model->shape.rope_theta, (float)i / (float)pairs) / (factors ? frequencies[i] : 1);
    return frequencies;
}

void model_file_evict(const ModelFile *model) {
    for (size_t i = 0; i < model->mapping_count; i++)
        mapping_evict(&model->mappings[i]);
}

void model_file_release(ModelFile *model) {
    for (size_t i = 0; i < model->mapping_count; i++)
        mapping_release(&model->mappings[i]);
    vocab_release(&model->vocab);
    free(model->mappings);
    free(model->tensors);
    free(model->rope_factors);
    *model = (ModelFile){0};
}
