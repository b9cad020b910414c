/* What the GGUF and safetensors readers share: the tensors' names and sizes, and the checks on a model's
 * shape. */
#include "common/modelfile/model_file.h"

#include <math.h>
#include <string.h>

#include "common/modelfile/safetensors.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* These limits are well above any public model, and low enough that no product of them overflows. */
enum { LARGEST_DIMENSION = 1 << 24, MOST_LAYERS = 1024, WIDEST_LAYER = 1 << 18 };

typedef struct {
    const char *gguf, *hf;
    bool is_vector, uses_rope, is_bias;
} RoleInfo;

static const RoleInfo ROLES[TENSOR_ROLE_COUNT] = {
    [TENSOR_EMBEDDING] = {"token_embd", .hf = "model.embed_tokens"},
    [TENSOR_OUTPUT_NORM] = {"output_norm", "model.norm", .is_vector = true},
    [TENSOR_OUTPUT] = {"output", .hf = "lm_head"},
    [TENSOR_ROPE_FACTORS] = {"rope_freqs", .is_vector = true},
    [TENSOR_LONG_FACTORS] = {"rope_factors_long", .is_vector = true},
    [TENSOR_SHORT_FACTORS] = {"rope_factors_short", .is_vector = true},
    [TENSOR_ATTENTION_NORM] = {"attn_norm", "input_layernorm", .is_vector = true},
    [TENSOR_QUERY] = {"attn_q", "self_attn.q_proj", .uses_rope = true},
    [TENSOR_KEY] = {"attn_k", "self_attn.k_proj", .uses_rope = true},
    [TENSOR_VALUE] = {"attn_v", .hf = "self_attn.v_proj"},
    [TENSOR_ATTENTION_OUTPUT] = {"attn_output", .hf = "self_attn.o_proj"},
    [TENSOR_FFN_NORM] = {"ffn_norm", "post_attention_layernorm", .is_vector = true},
    [TENSOR_GATE] = {"ffn_gate", .hf = "mlp.gate_proj"},
    [TENSOR_UP] = {"ffn_up", .hf = "mlp.up_proj"},
    [TENSOR_DOWN] = {"ffn_down", .hf = "mlp.down_proj"},
    [TENSOR_QUERY_BIAS] = {"attn_q", "self_attn.q_proj", .is_vector = true, .uses_rope = true,
                           .is_bias = true},
    [TENSOR_KEY_BIAS] = {"attn_k", "self_attn.k_proj", .is_vector = true, .uses_rope = true, .is_bias = true},
    [TENSOR_VALUE_BIAS] = {"attn_v", "self_attn.v_proj", .is_vector = true, .is_bias = true},
    [TENSOR_QUERY_NORM] = {"attn_q_norm", "self_attn.q_norm", .is_vector = true, .uses_rope = true},
    [TENSOR_KEY_NORM] = {"attn_k_norm", "self_attn.k_norm", .is_vector = true, .uses_rope = true},
};

static const RoleInfo FUSED_ATTENTION = {"attn_qkv", .hf = "self_attn.qkv_proj"},
                      FUSED_FFN = {"ffn_up", .hf = "mlp.gate_up_proj"};

static TensorName name_of(const Tensor *tensor, bool in_gguf) {
    const RoleInfo *info = &ROLES[tensor->role];
    if (tensor->stored_rows != tensor->rows)
        info = tensor->role < TENSOR_GATE ? &FUSED_ATTENTION : &FUSED_FFN;
    const char *stem = in_gguf ? info->gguf : info->hf;
    TensorName name = {""};
    if (tensor->role >= TENSOR_ATTENTION_NORM)
        snprintf(name.text, sizeof name.text, "%s.%zu.%s.%s", in_gguf ? "blk" : "model.layers", tensor->layer,
                 stem, info->is_bias ? "bias" : "weight");
    else if (stem)
        snprintf(name.text, sizeof name.text, "%s.weight", stem);
    return name;
}

TensorName tensor_gguf_name(const Tensor *tensor) {
    return name_of(tensor, true);
}

TensorName tensor_hf_name(const Tensor *tensor) {
    return name_of(tensor, false);
}

bool tensor_is_vector(const Tensor *tensor) {
    return ROLES[tensor->role].is_vector;
}

void tensor_bind(Tensor *tensor, MappedFile file, const uint8_t *stored, size_t neox_head_dim) {
    tensor->file = file;
    tensor->data = stored + tensor->first_row * weight_row_bytes(tensor->type, tensor->columns);
    tensor->neox_head_dim = ROLES[tensor->role].uses_rope ? neox_head_dim : 0;
}

/* Maps a row or element in the engine's order, where RoPE pairs are neighbours, to its index in the file. */
static size_t stored_index(const Tensor *tensor, size_t index) {
    size_t head = tensor->neox_head_dim;
    return head ? index / head * head + index % head / 2 + index % 2 * (head / 2) : index;
}

const uint8_t *tensor_row(const Tensor *tensor, size_t row) {
    return tensor->data + stored_index(tensor, row) * weight_row_bytes(tensor->type, tensor->columns);
}

void tensor_evict_file(const Tensor *tensor) {
    mapped_file_evict(&tensor->file);
}

void tensor_decode_vector(const Tensor *tensor, float *values) {
    float *stored = xcalloc(tensor->columns, sizeof *stored);
    WEIGHT_TYPES[tensor->type].decode(tensor->data, stored, tensor->columns);
    for (size_t i = 0; i < tensor->columns; i++)
        values[i] = stored[stored_index(tensor, i)];
    free(stored);
}

size_t model_dimension(double value) {
    return value >= 1 && value <= LARGEST_DIMENSION ? (size_t)value : 0;
}

static bool check_shape(const ModelShape *shape, Error *err) {
    const struct {
        const char *name;
        size_t value, most;
    } sizes[] = {
        {"vocabulary size", shape->n_vocab, LARGEST_VOCAB},
        {"embedding width", shape->d_model, WIDEST_LAYER},
        {"feed-forward width", shape->d_ff, WIDEST_LAYER},
        {"layer count", shape->n_layers, MOST_LAYERS},
        {"attention width", shape->n_heads * shape->head_dim, WIDEST_LAYER},
        {"KV head count", shape->n_kv_heads, shape->n_heads},
        {"context length", shape->n_ctx_train, LARGEST_DIMENSION},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (!sizes[i].value || sizes[i].value > sizes[i].most)
            return FAIL(err, "the model's %s is missing or out of range (1 to %zu)", sizes[i].name,
                        sizes[i].most);
    if (shape->n_heads % shape->n_kv_heads || shape->head_dim % 2)
        return FAIL(err, "%zu heads of size %zu do not fit %zu KV heads and RoPE", shape->n_heads,
                    shape->head_dim, shape->n_kv_heads);
    return (shape->rms_epsilon > 0 && shape->rope_theta > 0 &&
            isfinite(shape->rms_epsilon + shape->rope_theta + shape->rope_attn_factor)) ||
           FAIL(err, "the model's norm epsilon, RoPE base and RoPE gain must be positive and finite");
}

/* Marks the last `count` tensors as consecutive slices of one fused tensor. */
static void fuse_last(ModelFile *model, size_t count) {
    Tensor *parts = model->tensors + model->tensor_count - count;
    for (size_t i = 1; i < count; i++)
        parts[i].first_row = parts[i - 1].first_row + parts[i - 1].rows;
    for (size_t i = 0; i < count; i++)
        parts[i].stored_rows = parts[count - 1].first_row + parts[count - 1].rows;
}

bool model_file_plan(ModelFile *model, Error *err) {
    ModelShape *shape = &model->shape;
    const Architecture *architecture = &ARCHITECTURES[shape->architecture];
    shape->rope_attn_factor = shape->rope_attn_factor > 0 ? shape->rope_attn_factor : 1;
    if (!check_shape(shape, err))
        return false;
    size_t d_model = shape->d_model, q_dim = shape->n_heads * shape->head_dim,
           kv_dim = shape->n_kv_heads * shape->head_dim;
    /* The rows and columns of each role. A tensor that the model lacks has no rows. */
    const size_t sizes[TENSOR_ROLE_COUNT][2] = {
        [TENSOR_EMBEDDING] = {shape->n_vocab, d_model},
        [TENSOR_OUTPUT_NORM] = {1, d_model},
        [TENSOR_OUTPUT] = {shape->tied_embeddings ? 0 : shape->n_vocab, d_model},
        [TENSOR_ROPE_FACTORS] = {shape->rope_scaled ? 1 : 0, shape->head_dim / 2},
        [TENSOR_LONG_FACTORS] = {shape->n_ctx_orig ? 1 : 0, shape->head_dim / 2},
        [TENSOR_SHORT_FACTORS] = {shape->n_ctx_orig ? 1 : 0, shape->head_dim / 2},
        [TENSOR_ATTENTION_NORM] = {1, d_model},
        [TENSOR_QUERY] = {q_dim, d_model},
        [TENSOR_KEY] = {kv_dim, d_model},
        [TENSOR_VALUE] = {kv_dim, d_model},
        [TENSOR_ATTENTION_OUTPUT] = {d_model, q_dim},
        [TENSOR_FFN_NORM] = {1, d_model},
        [TENSOR_GATE] = {shape->d_ff, d_model},
        [TENSOR_UP] = {shape->d_ff, d_model},
        [TENSOR_DOWN] = {d_model, shape->d_ff},
        [TENSOR_QUERY_BIAS] = {architecture->qkv_bias ? 1 : 0, q_dim},
        [TENSOR_KEY_BIAS] = {architecture->qkv_bias ? 1 : 0, kv_dim},
        [TENSOR_VALUE_BIAS] = {architecture->qkv_bias ? 1 : 0, kv_dim},
        [TENSOR_QUERY_NORM] = {architecture->qk_norm ? 1 : 0, shape->head_dim},
        [TENSOR_KEY_NORM] = {architecture->qk_norm ? 1 : 0, shape->head_dim},
    };
    for (size_t layer = 0; layer < shape->n_layers; layer++)
        for (TensorRole role = layer ? TENSOR_ATTENTION_NORM : 0; role < TENSOR_ROLE_COUNT; role++) {
            size_t rows = sizes[role][0];
            if (rows)
                *PUSH(model->tensors, model->tensor_count) = (Tensor){.role = role,
                                                                      .layer = layer,
                                                                      .rows = rows,
                                                                      .columns = sizes[role][1],
                                                                      .stored_rows = rows};
            if (architecture->fused && (role == TENSOR_VALUE || role == TENSOR_UP))
                fuse_last(model, role == TENSOR_VALUE ? 3 : 2);
        }
    return true;
}

static int by_layer_then_role(const void *a, const void *b) {
    const Tensor *first = a, *second = b;
    if (first->layer != second->layer)
        return first->layer > second->layer ? 1 : -1;
    return (int)first->role - (int)second->role;
}

const Tensor *model_file_tensor(const ModelFile *model, TensorRole role, size_t layer) {
    return bsearch(&(Tensor){.role = role, .layer = layer}, model->tensors, model->tensor_count,
                   sizeof(Tensor), by_layer_then_role);
}

float *model_file_own_rope_factors(ModelFile *model, TensorRole role) {
    Tensor *tensor = (Tensor *)model_file_tensor(model, role, 0);
    if (!model->rope_factors)
        model->rope_factors =
            xcalloc((TENSOR_ATTENTION_NORM - TENSOR_ROPE_FACTORS) * tensor->columns, sizeof(float));
    float *factors = model->rope_factors + (role - TENSOR_ROPE_FACTORS) * tensor->columns;
    tensor->type = WEIGHT_F32;
    tensor->data = (const uint8_t *)factors;
    return factors;
}

/* Returns the folder of safetensors that `path` refers to, or NULL if `path` should be a GGUF file. */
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

/* Refuses tensors that overlap in the file. Each tensor is copied at load time, so a small file could
 * otherwise ask for any amount of memory. */
static bool check_overlap(const ModelFile *model, const char *path, Error *err) {
    size_t needed = 0, stored = 0;
    for (const Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++)
        needed +=
            tensor_is_vector(tensor) ? 0 : tensor->rows * weight_row_bytes(tensor->type, tensor->columns);
    for (size_t i = 0; i < model->mapping_count; i++)
        stored += model->mappings[i].size;
    return needed <= stored ||
           FAIL(err, "%s: its tensors overlap: they need %zu bytes, and it has %zu", path, needed, stored);
}

bool model_file_open(ModelFile *model, const char *path, Error *err) {
    *model = (ModelFile){0};
    Strings parts = {0};
    char *folder = folder_of(path);
    if (!folder)
        gguf_part_names(path, &parts);
    bool ok = folder ? list_shards(folder, &parts, err) && model_file_read_folder(model, folder, &parts, err)
                     : model_file_read_gguf(model, &parts, err);
    ok = ok && check_overlap(model, path, err);
    if (ok && model->vocab.tokens.count > model->shape.n_vocab)
        ok = FAIL(err, "%s: the tokenizer has %zu tokens, and the model only %zu", path,
                  model->vocab.tokens.count, model->shape.n_vocab);
    if (ok)
        vocab_pad(&model->vocab, model->shape.n_vocab);
    /* The headers have been copied, so their pages are no longer needed. */
    for (size_t i = 0; i < model->mapping_count; i++)
        mapped_file_evict(&model->mappings[i]);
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
        MappedFile mapping;
        Gguf gguf = {0};
        ok = mapped_file_open(&mapping, path, err);
        if (ok && !(gguf_parse(&gguf, mapping, err) && vocab_from_gguf(vocab, &gguf, err)))
            ok = FAIL_IN(err, "%s", path);
        gguf_release(&gguf);
    }
    free(folder);
    return ok;
}

float *model_file_rope_frequencies(const ModelFile *model, size_t context) {
    size_t pairs = model->shape.head_dim / 2;
    /* All keys in a KV cache must use the same frequencies. So, as in llama.cpp, LongRoPE chooses its factors
     * by the size of the context, and not by the current position. */
    TensorRole role = TENSOR_ROPE_FACTORS;
    if (model->shape.n_ctx_orig)
        role = context > model->shape.n_ctx_orig ? TENSOR_LONG_FACTORS : TENSOR_SHORT_FACTORS;
    const Tensor *factors = model_file_tensor(model, role, 0);
    float *frequencies = xcalloc(pairs, sizeof(float));
    if (factors)
        WEIGHT_TYPES[factors->type].decode(factors->data, frequencies, pairs);
    for (size_t i = 0; i < pairs; i++)
        frequencies[i] =
            1 / powf(model->shape.rope_theta, (float)i / (float)pairs) / (factors ? frequencies[i] : 1);
    return frequencies;
}

void model_file_release(ModelFile *model) {
    for (size_t i = 0; i < model->mapping_count; i++)
        mapped_file_release(&model->mappings[i]);
    vocab_release(&model->vocab);
    free(model->mappings);
    free(model->tensors);
    free(model->rope_factors);
    *model = (ModelFile){0};
}
