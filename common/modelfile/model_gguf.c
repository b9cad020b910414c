/* A model from GGUF files. */
#include <string.h>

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
} Place;

typedef struct {
    const Strings *paths;
    Gguf *files;
    Strings names; /* of every part's tensors, in the order of `places` */
    Place *places;
    TokenIndex index;
} Parts;

static void index_tensors(Parts *parts) {
    size_t count = 0;
    for (size_t part = 0; part < parts->paths->count; part++)
        count += parts->files[part].tensor_count;
    parts->places = xcalloc(count, sizeof *parts->places);
    for (size_t part = 0; part < parts->paths->count; part++)
        for (size_t i = 0; i < parts->files[part].tensor_count; i++) {
            parts->places[parts->names.count] = (Place){&parts->files[part].tensors[i], part};
            strings_add(&parts->names, parts->files[part].tensors[i].name);
        }
    token_index_init(&parts->index, &parts->names);
}

static const GgufTensor *find_tensor(const Parts *parts, const char *name, size_t *part) {
    int32_t found = token_index_find(&parts->index, name, strlen(name));
    if (found < 0)
        return NULL;
    *part = parts->places[found].part;
    return parts->places[found].tensor;
}

typedef struct {
    char text[96];
} KeyName;

static KeyName key_of(const ModelFile *model, const char *key) {
    KeyName name;
    snprintf(name.text, sizeof name.text, "%s.%s", ARCHITECTURES[model->shape.architecture].gguf, key);
    return name;
}

static double setting(const ModelFile *model, const Parts *parts, const char *key, double fallback) {
    return gguf_number(parts->files, key_of(model, key).text, fallback);
}

static bool read_kind(ModelFile *model, const Parts *parts, Error *err) {
    const Gguf *gguf = parts->files;
    if (gguf_number(gguf, "split.no", 0) != 0 ||
        gguf_number(gguf, "split.count", 1) > (double)parts->paths->count)
        return FAIL(err, "this is one part of a split model; name its first part, NAME-00001-of-NNNNN.gguf");
    char *architecture = gguf_text(gguf, "general.architecture");
    bool ok = architecture_find(architecture, true, &model->shape.architecture, err);
    char *scaling = ok ? gguf_text(gguf, key_of(model, "rope.scaling.type").text) : NULL;
    if (scaling && !text_equal(scaling, "none") && !text_equal(scaling, "linear") &&
        !text_equal(scaling, "longrope"))
        ok = FAIL(err, "RoPE scaling of the type '%.40s' is not supported" THROUGH_LLAMA_CPP, scaling);
    else if (ok && setting(model, parts, "expert_count", 0) > 0)
        ok = FAIL(err, "mixture-of-experts models are not supported" THROUGH_LLAMA_CPP);
    free(architecture);
    free(scaling);
    return ok;
}

static bool read_shape(ModelFile *model, const Parts *parts, Error *err) {
    size_t part = 0;
    const GgufTensor *embedding = find_tensor(parts, "token_embd.weight", &part);
    if (!embedding)
        return FAIL(err, "it holds no weights: the tensor token_embd.weight is missing");
    double width = setting(model, parts, "embedding_length", 0);
    double heads = setting(model, parts, "attention.head_count", 0);
    double head_size = setting(model, parts, "attention.key_length", width / heads);
    double stretch =
        setting(model, parts, "rope.scaling.factor", setting(model, parts, "rope.scale_linear", 1));
    bool factors = find_tensor(parts, "rope_freqs.weight", &part) != NULL,
         long_rope = find_tensor(parts, "rope_factors_long.weight", &part) != NULL,
         stretched = stretch > 1 && !factors && !long_rope;
    model->shape = (ModelShape){
        .vocab = embedding->rows,
        .width = model_dimension(width),
        .hidden = model_dimension(setting(model, parts, "feed_forward_length", 0)),
        .layers = model_dimension(setting(model, parts, "block_count", 0)),
        .heads = model_dimension(heads),
        .kv_heads = model_dimension(setting(model, parts, "attention.head_count_kv", heads)),
        .head_size = model_dimension(head_size),
        .context = model_dimension(setting(model, parts, "context_length", 0)),
        .rms_epsilon = (float)setting(model, parts, "attention.layer_norm_rms_epsilon", 0),
        .rope_theta = (float)setting(model, parts, "rope.freq_base", 10000),
        .tied = !find_tensor(parts, "output.weight", &part),
        .rope_scaled = factors || stretched,
        .architecture = model->shape.architecture,
        .window = model_dimension(setting(model, parts, "attention.sliding_window", 0)),
        .short_context =
            long_rope ? model_dimension(setting(model, parts, "rope.scaling.original_context_length", 4096))
                      : 0,
        .rope_gain = (float)setting(model, parts, "rope.scaling.attn_factor", 1),
    };
    if (!model_file_plan(model, err))
        return false;
    float *own = stretched ? model_file_own_rope_factors(model, TENSOR_ROPE_FACTORS) : NULL;
    for (size_t i = 0; own && i < model->shape.head_size / 2; i++)
        own[i] = (float)stretch;
    return setting(model, parts, "rope.dimension_count", head_size) == head_size ||
           FAIL(err, "RoPE over part of a head is not supported" THROUGH_LLAMA_CPP);
}

/* Running without a bias would give wrong text at a plausible speed. */
static bool check_biases(const ModelFile *model, const Parts *parts, Error *err) {
    bool expected = ARCHITECTURES[model->shape.architecture].biases;
    for (size_t part = 0; part < parts->paths->count; part++)
        for (size_t i = 0; i < parts->files[part].tensor_count; i++) {
            const char *name = parts->files[part].tensors[i].name;
            bool of_heads = text_ends_with(name, "_q.bias") || text_ends_with(name, "_k.bias") ||
                            text_ends_with(name, "_v.bias");
            if (text_ends_with(name, ".bias") && !(expected && of_heads))
                return FAIL(err, "%s: biases such as %s are not supported" THROUGH_LLAMA_CPP,
                            parts->paths->items[part], name);
        }
    return true;
}

static bool bind_tensors(ModelFile *model, const Parts *parts, Error *err) {
    size_t rotated_head = ARCHITECTURES[model->shape.architecture].turns_halves ? model->shape.head_size : 0;
    for (Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        if (tensor->data)
            continue;
        TensorName name = tensor_gguf_name(tensor);
        size_t part = 0;
        const GgufTensor *stored = find_tensor(parts, name.text, &part);
        if (!stored)
            return FAIL(err, "%s: the tensor %s is missing", parts->paths->items[0], name.text);
        if (stored->rows != tensor->stored_rows || stored->columns != tensor->columns)
            return FAIL(err, "%s: tensor %s is not %zu x %zu, as the header implies",
                        parts->paths->items[part], name.text, tensor->stored_rows, tensor->columns);
        if (!gguf_tensor_data(&parts->files[part], stored, &tensor->type, &tensor->data, err))
            return FAIL_IN(err, "%s", parts->paths->items[part]);
        tensor_bind(tensor, parts->files[part].mapping, tensor->data, rotated_head);
    }
    return true;
}

bool model_file_read_gguf(ModelFile *model, const Strings *paths, Error *err) {
    Parts parts = {paths, .files = xcalloc(paths->count, sizeof(Gguf))};
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++) {
        MappedFile mapping;
        ok = mapped_file_open(&mapping, paths->items[i], err) &&
             (gguf_parse(&parts.files[i], mapping, err) || FAIL_IN(err, "%s", paths->items[i]));
    }
    if (ok)
        index_tensors(&parts);
    if (ok && !(read_kind(model, &parts, err) && read_shape(model, &parts, err) &&
                vocab_from_gguf(&model->vocab, parts.files, err)))
        ok = FAIL_IN(err, "%s", paths->items[0]);
    ok = ok && check_biases(model, &parts, err) && bind_tensors(model, &parts, err);
    for (size_t i = 0; i < paths->count; i++) {
        *PUSH(model->mappings, model->mapped_file_count) = parts.files[i].mapping;
        parts.files[i].mapping = (MappedFile){0};
        gguf_release(&parts.files[i]);
    }
    token_index_release(&parts.index);
    strings_release(&parts.names);
    free(parts.places);
    free(parts.files);
    return ok;
}
