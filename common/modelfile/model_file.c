/* What the GGUF and safetensors readers share: the list of a model's tensors, and the checks on its files. */
#include "common/modelfile/model_file.h"

#include <string.h>

#include "common/modelfile/safetensors.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static void plan_role(ModelFile *model, TensorRole role, size_t layer, const size_t size[2]) {
    size_t count = role >= TENSOR_GATE && role <= TENSOR_DOWN ? model_shape_mlp_count(&model->shape) : 1;
    for (size_t expert = 0; size[0] && expert < count; expert++)
        *PUSH(model->tensors, model->tensor_count) =
            (Tensor){.role = role, .layer = layer, .expert = expert, .rows = size[0], .columns = size[1]};
}

bool model_file_plan(ModelFile *model, Error *err) {
    ModelShape *shape = &model->shape;
    const Architecture *architecture = &ARCHITECTURES[shape->architecture];
    if (!model_shape_complete(shape, err))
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
        [TENSOR_ROUTER] = {shape->n_experts, d_model},
        [TENSOR_GATE] = {shape->d_ff, d_model},
        [TENSOR_UP] = {shape->d_ff, d_model},
        [TENSOR_DOWN] = {d_model, shape->d_ff},
        [TENSOR_QUERY_BIAS] = {architecture->qkv_bias ? 1 : 0, q_dim},
        [TENSOR_KEY_BIAS] = {architecture->qkv_bias ? 1 : 0, kv_dim},
        [TENSOR_VALUE_BIAS] = {architecture->qkv_bias ? 1 : 0, kv_dim},
        [TENSOR_QUERY_NORM] = {architecture->qk_norm ? 1 : 0, shape->head_dim},
        [TENSOR_KEY_NORM] = {architecture->qk_norm ? 1 : 0, shape->head_dim},
        [TENSOR_ATTENTION_POST_NORM] = {architecture->post_norms ? 1 : 0, d_model},
        [TENSOR_FFN_POST_NORM] = {architecture->post_norms ? 1 : 0, d_model},
    };
    for (size_t layer = 0; layer < shape->n_layers; layer++)
        for (TensorRole role = layer ? TENSOR_ATTENTION_NORM : 0; role < TENSOR_ROLE_COUNT; role++)
            plan_role(model, role, layer, sizes[role]);
    return true;
}

static size_t rank_of(const Tensor *tensor) {
    return (tensor->layer * TENSOR_ROLE_COUNT + tensor->role) * MOST_EXPERTS + tensor->expert;
}

static int by_rank(const void *a, const void *b) {
    return (rank_of(a) > rank_of(b)) - (rank_of(a) < rank_of(b));
}

const Tensor *model_file_tensor(const ModelFile *model, TensorRole role, size_t layer) {
    return bsearch(&(Tensor){.role = role, .layer = layer}, model->tensors, model->tensor_count,
                   sizeof(Tensor), by_rank);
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
    if (ok)
        vocab_drop_added(&model->vocab, model->shape.n_vocab);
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

void model_file_release(ModelFile *model) {
    for (size_t i = 0; i < model->mapping_count; i++)
        mapped_file_release(&model->mappings[i]);
    vocab_release(&model->vocab);
    free(model->mappings);
    free(model->tensors);
    free(model->rope_factors);
    *model = (ModelFile){0};
}
