/* A model from GGUF files of the "llama" architecture. */
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/modelfile/model_file.h"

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
    const Strings *paths;
    Gguf *files;
} Parts;

static const GgufTensor *find_tensor(const Parts *parts, const char *name, size_t *part) {
    for (*part = 0; *part < parts->paths->count; ++*part)
        for (size_t i = 0; i < parts->files[*part].tensor_count; i++)
            if (text_equal(parts->files[*part].tensors[i].name, name))
                return &parts->files[*part].tensors[i];
    return NULL;
}

static bool check_kind(const Parts *parts, Error *err) {
    const Gguf *gguf = parts->files;
    if (gguf_number(gguf, "split.no", 0) != 0 ||
        gguf_number(gguf, "split.count", 1) > (double)parts->paths->count)
        return FAIL(err, "this is one part of a split model; name its first part, NAME-00001-of-NNNNN.gguf");
    char *architecture = gguf_text(gguf, "general.architecture");
    char *scaling = gguf_text(gguf, "llama.rope.scaling.type");
    bool ok = true;
    if (!text_equal(architecture, "llama"))
        ok = FAIL(err, "the architecture '%.40s' is not supported; the bundled engine runs 'llama'",
                  architecture ? architecture : "(none)");
    else if (scaling && !text_equal(scaling, "none") && !text_equal(scaling, "linear"))
        ok = FAIL(err, "RoPE scaling of the type '%.40s' is not supported", scaling);
    else if (gguf_number(gguf, "llama.expert_count", 0) > 0)
        ok = FAIL(err, "mixture-of-experts models are not supported");
    free(architecture);
    free(scaling);
    return ok;
}

static bool read_shape(ModelFile *model, const Parts *parts, Error *err) {
    const Gguf *gguf = parts->files;
    size_t part = 0;
    const GgufTensor *embedding = find_tensor(parts, "token_embd.weight", &part);
    if (!embedding)
        return FAIL(err, "it holds no weights: the tensor token_embd.weight is missing");
    double width = gguf_number(gguf, "llama.embedding_length", 0);
    double heads = gguf_number(gguf, "llama.attention.head_count", 0);
    double head_size = gguf_number(gguf, "llama.attention.key_length", width / heads);
    double stretch = gguf_number(gguf, "llama.rope.scaling.factor", 1);
    bool factors = find_tensor(parts, "rope_freqs.weight", &part) != NULL,
         stretched = stretch > 1 && !factors;
    model->shape = (ModelShape){
        .vocab = embedding->rows,
        .width = model_dimension(width),
        .hidden = model_dimension(gguf_number(gguf, "llama.feed_forward_length", 0)),
        .layers = model_dimension(gguf_number(gguf, "llama.block_count", 0)),
        .heads = model_dimension(heads),
        .kv_heads = model_dimension(gguf_number(gguf, "llama.attention.head_count_kv", heads)),
        .head_size = model_dimension(head_size),
        .context = model_dimension(gguf_number(gguf, "llama.context_length", 0)),
        .rms_epsilon = (float)gguf_number(gguf, "llama.attention.layer_norm_rms_epsilon", 0),
        .rope_theta = (float)gguf_number(gguf, "llama.rope.freq_base", 10000),
        .tied = !find_tensor(parts, "output.weight", &part),
        .rope_scaled = factors || stretched,
    };
    if (!model_file_plan(model, err))
        return false;
    float *own = stretched ? model_file_own_rope_factors(model) : NULL;
    for (size_t i = 0; own && i < model->shape.head_size / 2; i++)
        own[i] = (float)stretch;
    return gguf_number(gguf, "llama.rope.dimension_count", head_size) == head_size ||
           FAIL(err, "RoPE over part of a head is not supported");
}

static bool bind_tensors(ModelFile *model, const Parts *parts, Error *err) {
    /* Running without a bias would give wrong text at a plausible speed. */
    for (size_t part = 0; part < parts->paths->count; part++)
        for (size_t i = 0; i < parts->files[part].tensor_count; i++)
            if (text_ends_with(parts->files[part].tensors[i].name, ".bias"))
                return FAIL(err, "%s: biases such as %s are not supported", parts->paths->items[part],
                            parts->files[part].tensors[i].name);
    for (Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        if (tensor->data)
            continue;
        TensorName name = tensor_gguf_name(tensor);
        size_t part = 0;
        const GgufTensor *stored = find_tensor(parts, name.text, &part);
        if (!stored)
            return FAIL(err, "%s: the tensor %s is missing", parts->paths->items[0], name.text);
        if (stored->rows != tensor->rows || stored->columns != tensor->columns)
            return FAIL(err, "%s: tensor %s is not %zu x %zu, as the header implies",
                        parts->paths->items[part], name.text, tensor->rows, tensor->columns);
        if (!gguf_tensor_data(&parts->files[part], stored, &tensor->type, &tensor->data, err))
            return FAIL_IN(err, "%s", parts->paths->items[part]);
    }
    return true;
}

bool model_file_read_gguf(ModelFile *model, const Strings *paths, Error *err) {
    Parts parts = {paths, xcalloc(paths->count, sizeof(Gguf))};
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++) {
        Mapping mapping;
        ok = mapping_open(&mapping, paths->items[i], err) &&
             (gguf_parse(&parts.files[i], mapping, err) || FAIL_IN(err, "%s", paths->items[i]));
    }
    if (ok && !(check_kind(&parts, err) && read_shape(model, &parts, err) &&
                vocab_from_gguf(&model->vocab, parts.files, err)))
        ok = FAIL_IN(err, "%s", paths->items[0]);
    ok = ok && bind_tensors(model, &parts, err);
    for (size_t i = 0; i < paths->count; i++) {
        *PUSH(model->mappings, model->mapping_count) = parts.files[i].mapping;
        parts.files[i].mapping = (Mapping){0};
        gguf_release(&parts.files[i]);
    }
    free(parts.files);
    return ok;
}
