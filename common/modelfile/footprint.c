/* Adds up a model's footprint from the keys and the tensor list of its GGUF header. */
#include "common/modelfile/footprint.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/modelfile/ggml_type.h"
#include "common/modelfile/gguf.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

enum { MOST_BLOCKS = 4096, MOST_PARTS = 99999 };

typedef struct {
    Footprint *footprint;
    Gguf first; /* the first part of the model, which holds the keys */
    LayerFootprint embedding;
    bool has_output;
} FootprintReader;

static const GgufKey *architecture_key(const FootprintReader *reader, const char *name) {
    char full[128];
    snprintf(full, sizeof full, "%s.%s", reader->footprint->architecture, name);
    const GgufKey *key = gguf_key(&reader->first, full);
    return key && key->count ? key : NULL;
}

/* Reads the key ARCHITECTURE.NAME, which holds either one value for all layers or one value for each
 * layer. */
static double setting(const FootprintReader *reader, const char *name, size_t layer, double fallback) {
    const GgufKey *key = architecture_key(reader, name);
    double value = key ? gguf_element(key, MIN(layer, key->count - 1)) : NAN;
    return value >= 0 && value <= UINT32_MAX ? value : fallback;
}

static bool open_part(Gguf *gguf, const char *path, Error *err) {
    MappedFile mapping;
    return mapped_file_open(&mapping, path, err) &&
           (gguf_parse(gguf, mapping, err) || FAIL_IN(err, "%s", path));
}

/* Returns the path of part number `part`, counted from 1. Returns NULL if `path` does not end as the names of
 * `count` parts do. */
static char *part_path(const char *path, size_t part, size_t count) {
    char *ending = xprintf("-of-%05zu.gguf", count);
    int stem = (int)strlen(path) - (int)strlen(ending) - 5;
    char *found =
        stem > 0 && text_ends_with(path, ending) ? xprintf("%.*s%05zu%s", stem, path, part, ending) : NULL;
    free(ending);
    return found;
}

static bool read_shape(FootprintReader *reader, Error *err) {
    Footprint *footprint = reader->footprint;
    char *name = gguf_text(&reader->first, "general.architecture");
    snprintf(footprint->architecture, sizeof footprint->architecture, "%s", name ? name : "");
    free(name);
    if (!*footprint->architecture)
        return FAIL(err, "the header has no general.architecture");
    double blocks = setting(reader, "block_count", 0, 0);
    if (blocks < 1 || blocks > MOST_BLOCKS)
        return FAIL(err, "it is not a language model: %s.block_count is missing, or not from 1 to %d",
                    footprint->architecture, MOST_BLOCKS);
    footprint->layer_count = (size_t)blocks + 1;
    footprint->layers = xcalloc(footprint->layer_count, sizeof *footprint->layers);
    footprint->d_model = setting(reader, "embedding_length", 0, 0);
    footprint->n_ctx_train = setting(reader, "context_length", 0, 0);
    return footprint->d_model > 0 ||
           FAIL(err, "the header has no %s.embedding_length", footprint->architecture);
}

/* Whether a tensor belongs to routed experts. Old files have a tensor for each, as in ffn_up.3.weight. */
static bool is_expert(const char *name) {
    const char *part = strstr(name, ".ffn_"), *dot = part ? strchr(part + 1, '.') : NULL;
    return (strstr(name, "_exps") && !strstr(name, "norm_exps")) || (dot && isdigit((unsigned char)dot[1]));
}

/* The share of a block's routed experts that one token goes to. */
static bool read_used_share(const FootprintReader *reader, size_t block, double *share, Error *err) {
    double experts = setting(reader, "expert_count", block, 0),
           used = setting(reader, "expert_used_count", block, 0);
    *share = used / experts;
    return (used >= 1 && used <= experts) ||
           FAIL(
               err,
               "block %zu has experts, but its expert_used_count (%g) is not from 1 to its expert_count (%g)",
               block, used, experts);
}

static bool add_tensor(FootprintReader *reader, const GgufTensor *tensor, Error *err) {
    Footprint *footprint = reader->footprint;
    const char *name = tensor->name, *block = strstr(name, "blk.");
    const GgmlType *type = ggml_type(tensor->type_id);
    if (!type)
        return FAIL(err, "the tensor '%.80s' has type number %u, whose size is not known", name,
                    tensor->type_id);
    size_t blocks = footprint->layer_count - 1, index = block ? strtoul(block + 4, NULL, 10) : blocks;
    if (block && index >= blocks)
        return FAIL(err, "the tensor '%.80s' is past the model's %zu blocks", name, blocks);
    double weights = (double)tensor->columns * (double)tensor->rows, bytes = ggml_type_bytes(type, weights);
    bool routed = block && is_expert(name);
    double used_share = 1;
    if (routed && !read_used_share(reader, index, &used_share, err))
        return false;
    footprint->weights += weights;
    footprint->active_weights += used_share * weights;
    if (text_equal(name, "token_embd.weight")) {
        reader->embedding = (LayerFootprint){.bytes = bytes, .used_weights = weights};
        footprint->n_vocab = (double)tensor->rows;
    }
    if (!block && strstr(name, "_embd.")) {
        footprint->input_bytes += bytes;
        return true;
    }
    LayerFootprint *layer = &footprint->layers[index];
    layer->bytes += bytes;
    layer->used_bytes += used_share * bytes;
    layer->used_weights += used_share * weights;
    layer->expert_bytes += routed ? bytes : 0;
    layer->used_expert_bytes += routed ? used_share * bytes : 0;
    /* A hybrid model gives a head count for every layer, so only the tensors tell whether a layer is
     * attention or recurrent. */
    layer->attends |= strstr(name, ".attn_output.") != NULL;
    layer->recurs |= strstr(name, ".ssm_") != NULL;
    reader->has_output |= text_equal(name, "output.weight");
    return true;
}

static bool add_part(FootprintReader *reader, const Gguf *part, const char *path, Error *err) {
    for (size_t i = 0; i < part->tensor_count; i++)
        if (!add_tensor(reader, &part->tensors[i], err))
            return FAIL_IN(err, "%s", path);
    return true;
}

static bool read_parts(FootprintReader *reader, const char *path, size_t count, Error *err) {
    bool ok = true;
    for (size_t number = 1; ok && number <= count; number++) {
        char *name = count > 1 ? part_path(path, number, count) : xstrdup(path);
        if (!name)
            return FAIL(err, "%s is one of %zu parts, but is not named as NAME-00001-of-%05zu.gguf", path,
                        count, count);
        Gguf later = {0}, *part = number == 1 ? &reader->first : &later;
        ok = open_part(part, name, err);
        if (ok && number == 1 && !read_shape(reader, err))
            ok = FAIL_IN(err, "%s", name);
        ok = ok && add_part(reader, part, name, err);
        gguf_release(&later);
        free(name);
    }
    return ok;
}

/* Whether a layer uses sliding-window attention. In each period of layers, all but the last do. The files of
 * the architectures in PERIODS may not give the period. */
static bool has_sliding_window(const FootprintReader *reader, size_t layer) {
    static const struct {
        const char *architecture;
        size_t period;
    } PERIODS[] = {{"gemma2", 2},  {"gemma3", 6},  {"gemma3n", 5}, {"gpt-oss", 2},
                   {"cohere2", 4}, {"exaone4", 4}, {"olmo2", 4}};
    static const char KEY[] = "attention.sliding_window_pattern";
    const GgufKey *pattern = architecture_key(reader, KEY);
    size_t period = (size_t)setting(reader, KEY, layer, 0);
    if (pattern && pattern->count > 1)
        return period != 0;
    for (size_t i = 0; !period && i < COUNT_OF(PERIODS); i++)
        if (text_equal(PERIODS[i].architecture, reader->footprint->architecture))
            period = PERIODS[i].period;
    return period && (layer + 1) % period != 0;
}

static double cached_values(const FootprintReader *reader, size_t layer, bool sliding) {
    double n_heads = setting(reader, "attention.head_count", layer, 0),
           head_dim = n_heads > 0 ? reader->footprint->d_model / n_heads : 0,
           key = setting(reader, "attention.key_length", layer, head_dim),
           value = setting(reader, "attention.value_length", layer, head_dim);
    if (sliding) {
        key = setting(reader, "attention.key_length_swa", layer, key);
        value = setting(reader, "attention.value_length_swa", layer, value);
    }
    /* Multi-head latent attention (MLA) derives its values from the cached keys, and caches no values. */
    if (architecture_key(reader, "attention.key_length_mla"))
        value = 0;
    return setting(reader, "attention.head_count_kv", layer, n_heads) * (key + value);
}

static double state_bytes(const FootprintReader *reader) {
    double d_inner = setting(reader, "ssm.inner_size", 0, 0),
           d_state = setting(reader, "ssm.state_size", 0, 0),
           conv_history = fmax(setting(reader, "ssm.conv_kernel", 0, 0) - 1, 0);
    return 4 * (d_state * d_inner +
                conv_history * (d_inner + 2 * setting(reader, "ssm.group_count", 0, 0) * d_state));
}

static bool finish_layers(const FootprintReader *reader, Error *err) {
    Footprint *footprint = reader->footprint;
    size_t blocks = footprint->layer_count - 1;
    double with_own_cache = (double)blocks - setting(reader, "attention.shared_kv_layers", 0, 0);
    for (size_t i = 0; i < blocks; i++) {
        LayerFootprint *layer = &footprint->layers[i];
        if (layer->bytes == 0)
            return FAIL(err, "the header lists no tensor of block %zu", i);
        layer->sliding_window =
            has_sliding_window(reader, i) ? setting(reader, "attention.sliding_window", i, 0) : 0;
        if (layer->attends && (double)i < with_own_cache)
            layer->cached_values = cached_values(reader, i, layer->sliding_window > 0);
        layer->state_bytes = layer->recurs ? state_bytes(reader) : 0;
        /* The gate, the up projection and their product are in memory at once, for every expert that the
         * token uses. */
        double d_ff = setting(reader, "feed_forward_length", i, 0),
               n_experts_used = setting(reader, "expert_used_count", i, 0),
               d_expert = setting(reader, "expert_feed_forward_length", i, d_ff);
        footprint->scratch = fmax(
            footprint->scratch, fmax(3 * d_ff, n_experts_used * fmax(3 * d_expert, 2 * footprint->d_model)));
    }
    if (!reader->has_output) {
        LayerFootprint *output = &footprint->layers[blocks];
        footprint->tied_bytes = reader->embedding.bytes;
        output->bytes += footprint->tied_bytes;
        output->used_bytes += footprint->tied_bytes;
        output->used_weights += reader->embedding.used_weights;
    }
    return true;
}

bool footprint_read(Footprint *footprint, const char *path, Error *err) {
    *footprint = (Footprint){0};
    FootprintReader reader = {.footprint = footprint};
    Gguf given = {0};
    bool ok = open_part(&given, path, err);
    double parts = fmax(gguf_number(&given, "split.count", 1), 1);
    gguf_release(&given);
    if (ok && parts > MOST_PARTS)
        ok = FAIL(err, "%s: the header is damaged: split.count is %g", path, parts);
    ok = ok && read_parts(&reader, path, (size_t)parts, err);
    if (ok && !finish_layers(&reader, err))
        ok = FAIL_IN(err, "%s", path);
    gguf_release(&reader.first);
    return ok;
}

void footprint_release(Footprint *footprint) {
    free(footprint->layers);
    *footprint = (Footprint){0};
}

double footprint_bytes(const Footprint *footprint) {
    double bytes = footprint->input_bytes - footprint->tied_bytes;
    for (size_t i = 0; i < footprint->layer_count; i++)
        bytes += footprint->layers[i].bytes;
    return bytes;
}
