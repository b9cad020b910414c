/* Reads a model from a GGUF file, or from the parts of a split one. */
#include <string.h>

#include "common/modelfile/gguf_shape.h"
#include "common/modelfile/model_file.h"
#include "common/modelfile/token_index.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

void gguf_part_names(const char *name, Strings *parts) {
    static const char FIRST[] = "-00001-of-";
    size_t length = strlen(name), tail = strlen("-00001-of-00001.gguf");
    const char *digits =
        length > tail && text_ends_with(name, ".gguf") ? text_after(name + length - tail, FIRST) : NULL;
    long count = digits && strspn(digits, "0123456789") == 5 ? strtol(digits, NULL, 10) : 1;
    strings_add(parts, name);
    for (long part = 2; part <= count; part++)
        strings_adopt(parts, xprintf("%.*s-%05ld-of-%s", (int)(length - tail), name, part, digits));
}

typedef struct {
    const GgufTensor *tensor;
    size_t part;
} TensorLocation;

typedef struct {
    const Strings *paths;
    Gguf *files;
    Strings names; /* the names of all parts' tensors, in the order of `locations` */
    TensorLocation *locations;
    TokenIndex index;
} GgufParts;

static void index_tensors(GgufParts *parts) {
    size_t count = 0;
    for (size_t part = 0; part < parts->paths->count; part++)
        count += parts->files[part].tensor_count;
    parts->locations = xcalloc(count, sizeof *parts->locations);
    for (size_t part = 0; part < parts->paths->count; part++)
        for (size_t i = 0; i < parts->files[part].tensor_count; i++) {
            parts->locations[parts->names.count] = (TensorLocation){&parts->files[part].tensors[i], part};
            strings_add(&parts->names, parts->files[part].tensors[i].name);
        }
    token_index_init(&parts->index, &parts->names);
}

static const GgufTensor *find_tensor(const GgufParts *parts, const char *name, size_t *part) {
    int32_t found = token_index_find(&parts->index, name, strlen(name));
    if (found < 0)
        return NULL;
    *part = parts->locations[found].part;
    return parts->locations[found].tensor;
}

static bool read_architecture(ModelFile *model, const GgufParts *parts, Error *err) {
    const Gguf *gguf = parts->files;
    if (gguf_number(gguf, "split.no", 0) != 0 ||
        gguf_number(gguf, "split.count", 1) > (double)parts->paths->count)
        return FAIL(err, "this is one part of a split model; name its first part, NAME-00001-of-NNNNN.gguf");
    char *architecture = gguf_text(gguf, "general.architecture");
    bool ok = architecture_find(architecture, true, &model->shape.architecture, err);
    free(architecture);
    return ok;
}

static bool read_shape(ModelFile *model, const GgufParts *parts, Error *err) {
    size_t part = 0;
    const GgufTensor *embedding = find_tensor(parts, "token_embd.weight", &part);
    if (!embedding)
        return FAIL(err, "it holds no weights: the tensor token_embd.weight is missing");
    model->shape.n_vocab = embedding->rows;
    model->shape.tied_embeddings = !find_tensor(parts, "output.weight", &part);
    model->shape.rope_scaled = find_tensor(parts, "rope_freqs.weight", &part) != NULL;
    bool long_rope = find_tensor(parts, "rope_factors_long.weight", &part) != NULL;
    return gguf_read_shape(parts->files, long_rope, &model->shape, err) && model_file_plan(model, err);
}

/* Refuses biases that the engine would ignore. Such a model would run at a plausible speed, and give wrong
 * text. */
static bool check_biases(const ModelFile *model, const GgufParts *parts, Error *err) {
    bool expected = ARCHITECTURES[model->shape.architecture].qkv_bias;
    for (size_t part = 0; part < parts->paths->count; part++)
        for (size_t i = 0; i < parts->files[part].tensor_count; i++) {
            const char *name = parts->files[part].tensors[i].name;
            bool is_qkv_bias = text_ends_with(name, "_q.bias") || text_ends_with(name, "_k.bias") ||
                               text_ends_with(name, "_v.bias");
            if (text_ends_with(name, ".bias") && !(expected && is_qkv_bias))
                return FAIL(err, "%s: biases such as %s are not supported" LLAMA_CPP_ADVICE,
                            parts->paths->items[part], name);
        }
    return true;
}

static bool bind_tensors(ModelFile *model, const GgufParts *parts, Error *err) {
    for (Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        TensorPlace place = tensor_place(&model->shape, tensor, FORMAT_GGUF);
        size_t part = 0;
        const GgufTensor *stored = find_tensor(parts, place.name, &part);
        if (!stored)
            return FAIL(err, "%s: the tensor %s is missing", parts->paths->items[0], place.name);
        if (stored->rows != place.stored_rows || stored->columns != tensor->columns)
            return FAIL(err, "%s: tensor %s is not %zu x %zu, as the header implies",
                        parts->paths->items[part], place.name, place.stored_rows, tensor->columns);
        if (!gguf_tensor_data(&parts->files[part], stored, &tensor->type, &tensor->data, err))
            return FAIL_IN(err, "%s", parts->paths->items[part]);
        tensor_bind(tensor, &model->shape, FORMAT_GGUF, parts->files[part].mapping, tensor->data);
    }
    return true;
}

bool model_file_read_gguf(ModelFile *model, const Strings *paths, Error *err) {
    GgufParts parts = {paths, .files = xcalloc(paths->count, sizeof(Gguf))};
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++) {
        MappedFile mapping;
        ok = mapped_file_open(&mapping, paths->items[i], err) &&
             (gguf_parse(&parts.files[i], mapping, err) || FAIL_IN(err, "%s", paths->items[i]));
    }
    if (ok)
        index_tensors(&parts);
    if (ok && !(read_architecture(model, &parts, err) && read_shape(model, &parts, err) &&
                vocab_from_gguf(&model->vocab, parts.files, err)))
        ok = FAIL_IN(err, "%s", paths->items[0]);
    ok = ok && check_biases(model, &parts, err) && bind_tensors(model, &parts, err);
    for (size_t i = 0; i < paths->count; i++) {
        *PUSH(model->mappings, model->mapping_count) = parts.files[i].mapping;
        parts.files[i].mapping = (MappedFile){0};
        gguf_release(&parts.files[i]);
    }
    token_index_release(&parts.index);
    strings_release(&parts.names);
    free(parts.locations);
    free(parts.files);
    return ok;
}
