/* What llama.cpp says while it loads a model: the model's shape, and where each buffer went. */
#include <ctype.h>
#include <string.h>

#include "harness/explain/logs/reading.h"
#include "results/text/scan.h"

static void take_model(LogReading *reading, LogMatch *match) {
    (void)match;
    reading->layer_embeddings = false;
}

static void take_layer_embeddings(LogReading *reading, LogMatch *match) {
    (void)match;
    reading->layer_embeddings = true;
}

static void take_dimension(LogReading *reading, LogMatch *match) {
    const char *pattern = match->pattern_row->pattern;
    *(strstr(pattern, "n_layer")   ? &reading->layers
      : strstr(pattern, "n_vocab") ? &reading->vocabulary
                                   : &reading->width) = match->values[0];
}

static void take_file_size(LogReading *reading, LogMatch *match) {
    reading->file_size = match->values[0];
    reading->bits_a_weight = match->values[1];
}

static void take_device(LogReading *reading, LogMatch *match) {
    if (!device_is_host(match->word))
        reading_list_device(reading, match, match->word, match->values[0]);
}

static void take_claim(LogReading *reading, LogMatch *match) {
    if (match->values[0] > match->values[1])
        return;
    if (reading->load.claimed)
        take_new_load(reading, match);
    reading->load.claimed = true;
    reading_set(reading, match, FACT_GPU_LAYERS, match->values[0]);
    reading_set(reading, match, FACT_LAYERS, match->values[1]);
}

/* The device is the word before the hit, and that follows the name of the function that logs it. */
static void take_buffer(LogReading *reading, LogMatch *match, BufferKind kind) {
    const char *end = match->start;
    while (end > reading->text && isspace((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > reading->text && !isspace((unsigned char)start[-1]) &&
           end - start + 1 < (int)sizeof match->word)
        start--;
    if (!isupper((unsigned char)*start) || !scan_follows(reading->text, start, ":"))
        return;
    memcpy(match->word, start, (size_t)(end - start));
    match->start = start;
    reading_add_buffer(reading, match, kind, match->word, match->values[0]);
}

static void take_weights(LogReading *reading, LogMatch *match) {
    take_buffer(reading, match, BUFFER_WEIGHTS);
}

static void take_named_weights(LogReading *reading, LogMatch *match) {
    reading_add_buffer(reading, match, BUFFER_WEIGHTS, match->word, match->values[0]);
}

static void take_kv(LogReading *reading, LogMatch *match) {
    take_buffer(reading, match, BUFFER_KV);
}

static void take_compute(LogReading *reading, LogMatch *match) {
    take_buffer(reading, match, BUFFER_COMPUTE);
}

/* With no layers there, it is only scratch. A second such line adds the context, which is counted already. */
static void take_vram_used(LogReading *reading, LogMatch *match) {
    if (fact(&reading->facts, FACT_GPU_LAYERS) > 0 && !(fact(&reading->facts, FACT_GPU_WEIGHTS) > 0))
        reading_set(reading, match, FACT_GPU_WEIGHTS, match->values[0]);
}

static void take_unplaced_kv(LogReading *reading, LogMatch *match) {
    reading->load.unplaced_kv = match->values[0];
}

/* The functions were llama_new_context_with_model and llama_init_from_model before they were llama_context.
 */
#define CONTEXT(name, value, how)                                                                            \
    {"context: " name " = " value, how, .setting = (name)}, {                                                \
        "_model: " name " = " value, how, .setting = (name)                                                  \
    }
#define DIMENSION(name)                                                                                      \
    {"print_info: " name " = %", .take = take_dimension},                                                    \
        {"print_meta: " name " = %", .take = take_dimension}, {                                              \
        "load_internal: " name " = %", .take = take_dimension                                                \
    }

static const LogPattern PATTERNS[] = {
    {"llama_model_loader: loaded meta data", .take = take_model},
    {"embedding_length_per_layer_input", .take = take_layer_embeddings, .weak = true},
    DIMENSION("n_layer"),
    DIMENSION("n_vocab"),
    DIMENSION("n_embd"),
    {"file size = ~ (# BPW)", .take = take_file_size},
    {"model size = ~ (# BPW)", .take = take_file_size},
    {"print_info: file type = @", take_setting, .setting = "file_type"},
    {"print_meta: model ftype = mostly @", take_setting, .setting = "file_type"},
    {"print_meta: model ftype = @", take_setting, .setting = "file_type"},
    {"using device @ (*- % MiB free", .take = take_device},

    {"load_tensors: loading model tensors", .take = take_new_load},
    {"load_tensors: ggml ctx size", .take = take_new_load},
    {"load_internal: ggml ctx size", .take = take_new_load},
    {"take a while... (mmap = @", take_switch, .setting = "mmap"},
    {"load_tensors: offloaded %/% layers to GPU", .take = take_claim},
    {"load_internal: offloaded %/% layers to GPU", .take = take_claim},
    {"offloaded %/% layers to GPU", .take = take_claim, .weak = true},
    {"model buffer size = ~", .take = take_weights},
    {"load_tensors: @ buffer size = ~", .take = take_named_weights},
    {"KV buffer size = ~", .take = take_kv},
    {"compute buffer size = ~", .take = take_compute},
    {"mem required = ~", take_fact, FACT_CPU_WEIGHTS, .weak = true},
    {"system memory used = ~", take_fact, FACT_CPU_WEIGHTS, .weak = true},
    {"VRAM used: ~", .take = take_vram_used, .weak = true},
    {"VRAM used = ~", .take = take_vram_used, .weak = true},
    {"_model: kv self size = ~", .take = take_unplaced_kv},

    CONTEXT("n_ctx", "%", take_setting),
    CONTEXT("n_batch", "%", take_setting),
    CONTEXT("n_ubatch", "%", take_setting),
    CONTEXT("n_seq_max", "%", take_setting),
    CONTEXT("flash_attn", "@", take_switch),
    {"load_internal: n_ctx = %", take_setting, .setting = "n_ctx"},
    {"context: kv_unified = @", take_switch, .setting = "kv_unified"},
    {"Flash Attention was auto, set to @", take_switch, .setting = "flash_attn"},
    {"MiB, K (@):", take_setting, .setting = "type_k", .weak = true},
    {"MiB, V (@):", take_setting, .setting = "type_v", .weak = true},
    {0},
};

const LogFormat LLAMA_LOAD_READER = {FAMILY_LLAMA_CPP, .patterns = PATTERNS};
