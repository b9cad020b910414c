/* Reads a model from a Hugging Face folder: config.json, tokenizer.json and safetensors files. */
#include <string.h>

#include "common/modelfile/model_file.h"
#include "common/modelfile/safetensors.h"
#include "common/modelfile/token_index.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The names under which the files hold a model's tensors. Several tensors may share one. */
typedef struct {
    Strings names; /* one for each tensor */
    TokenIndex index;
    /* The index finds one tensor of a name. For each tensor, this is the next of the same name, or -1. */
    int32_t *next;
} WantedNames;

static void wanted_names_init(WantedNames *wanted, const ModelFile *model) {
    *wanted = (WantedNames){.next = xcalloc(model->tensor_count, sizeof *wanted->next)};
    for (size_t i = 0; i < model->tensor_count; i++) {
        strings_add(&wanted->names, tensor_place(&model->shape, &model->tensors[i], FORMAT_SAFETENSORS).name);
        wanted->next[i] = -1;
    }
    token_index_init(&wanted->index, &wanted->names);
    for (size_t i = 0; i < model->tensor_count; i++) {
        const char *name = wanted->names.items[i];
        int32_t first = token_index_find(&wanted->index, name, strlen(name));
        if ((size_t)first != i) {
            wanted->next[i] = wanted->next[first];
            wanted->next[first] = (int32_t)i;
        }
    }
}

static void wanted_names_release(WantedNames *wanted) {
    token_index_release(&wanted->index);
    strings_release(&wanted->names);
    free(wanted->next);
}

/* A multimodal checkpoint has "language_model." before a name, or after the name's leading "model.". */
static int32_t first_with_name(const WantedNames *wanted, const char *stored) {
    const char *before = text_after(stored, "language_model."),
               *within = text_after(stored, "model.language_model.");
    char *name = within ? xprintf("model.%s", within) : xstrdup(before ? before : stored);
    int32_t first = token_index_find(&wanted->index, name, strlen(name));
    free(name);
    return first;
}

static bool bind_tensor(const ModelShape *shape, const Safetensors *file, const cJSON *entry, Tensor *tensor,
                        Error *err) {
    TensorPlace place = tensor_place(shape, tensor, FORMAT_SAFETENSORS);
    size_t dimensions[] = {MAX(place.experts, 1), place.stored_rows / MAX(place.experts, 1), tensor->columns};
    const uint8_t *stored = NULL;
    if (!safetensors_data(file, entry, dimensions, &tensor->type, &stored, err))
        return false;
    tensor_bind(tensor, shape, FORMAT_SAFETENSORS, file->mapping, stored);
    return true;
}

static bool bind_shard(ModelFile *model, const WantedNames *wanted, const char *path, Error *err) {
    MappedFile mapping;
    if (!mapped_file_open(&mapping, path, err))
        return false;
    Safetensors file;
    bool ok = safetensors_parse(&file, mapping, err);
    for (const cJSON *entry = ok ? file.header->child : NULL; ok && entry; entry = entry->next)
        for (int32_t i = first_with_name(wanted, entry->string); ok && i >= 0 && !model->tensors[i].data;
             i = wanted->next[i])
            ok = bind_tensor(&model->shape, &file, entry, &model->tensors[i], err);
    *PUSH(model->mappings, model->mapping_count) = file.mapping;
    file.mapping = (MappedFile){0};
    safetensors_release(&file);
    return ok || FAIL_IN(err, "%s", path);
}

static bool bind_shards(ModelFile *model, const char *folder, const Strings *shards, Error *err) {
    WantedNames wanted;
    wanted_names_init(&wanted, model);
    bool ok = true;
    for (size_t i = 0; ok && i < shards->count; i++)
        ok = bind_shard(model, &wanted, shards->items[i], err);
    for (size_t i = 0; ok && i < model->tensor_count; i++)
        ok = model->tensors[i].data ||
             FAIL(err, "%s: the tensor %s is missing", folder, wanted.names.items[i]);
    wanted_names_release(&wanted);
    return ok;
}

bool model_file_read_folder(ModelFile *model, const char *folder, const Strings *shards, Error *err) {
    char *config_path = path_join(folder, "config.json"),
         *tokenizer_path = path_join(folder, "tokenizer.json");
    cJSON *config = json_read_file(config_path, err);
    bool ok = config != NULL;
    if (ok && !model_file_read_config(model, config, err))
        ok = FAIL_IN(err, "%s", config_path);
    ok = ok && bind_shards(model, folder, shards, err) && vocab_from_json(&model->vocab, tokenizer_path, err);
    cJSON_Delete(config);
    free(config_path);
    free(tokenizer_path);
    return ok;
}
