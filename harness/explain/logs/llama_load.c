/* The lines that llama.cpp prints while it loads a model: the model's dimensions, and where each buffer went.
 */

#include "common/util/alloc.h"
#include "harness/explain/logs/parser.h"

/* The most bytes that a device's name and the spaces around it take. */
enum { LONGEST_LEAD = 256 };

static void on_model(LogParser *parser, LogMatch *match) {
    (void)match;
    parser->layer_embeddings = false;
}

static void on_layer_embeddings(LogParser *parser, LogMatch *match) {
    (void)match;
    parser->layer_embeddings = true;
}

static void on_layer_count(LogParser *parser, LogMatch *match) {
    parser->layers = match->values[0];
}

static void on_vocabulary(LogParser *parser, LogMatch *match) {
    parser->vocabulary = match->values[0];
}

static void on_d_model(LogParser *parser, LogMatch *match) {
    parser->d_model = match->values[0];
}

static void on_file_size(LogParser *parser, LogMatch *match) {
    parser->file_size = match->values[0];
    parser->bits_per_weight = match->values[1];
}

static void on_device(LogParser *parser, LogMatch *match) {
    if (!device_is_host(match->word))
        parser_list_device(parser, match, match->word, match->values[0]);
}

static void on_offloaded_layers(LogParser *parser, LogMatch *match) {
    if (match->values[0] > match->values[1])
        return;
    if (parser->load.reported_layers)
        on_new_load(parser, match);
    parser->load.reported_layers = true;
    parser_set(parser, match, FACT_GPU_LAYERS, match->values[0]);
    parser_set(parser, match, FACT_LAYERS, match->values[1]);
}

/* The line is "FUNCTION: DEVICE model buffer size = ...", and the match starts after the device. */
static void add_buffer(LogParser *parser, LogMatch *match, BufferKind kind) {
    static LogPattern line_start = {.regex = "(?s).*:\\s+(?<word>[A-Z]\\S{0,62}) $"};
    const char *earliest = match->start - MIN(match->start - parser->text, LONGEST_LEAD);
    LogMatch device;
    if (!log_pattern_match(&line_start, earliest, match->start, &device))
        return;
    match->start = device.word_start;
    parser_add_buffer(parser, match, kind, device.word, match->values[0]);
}

static void on_weights(LogParser *parser, LogMatch *match) {
    add_buffer(parser, match, BUFFER_WEIGHTS);
}

static void on_named_weights(LogParser *parser, LogMatch *match) {
    parser_add_buffer(parser, match, BUFFER_WEIGHTS, match->word, match->values[0]);
}

static void on_kv(LogParser *parser, LogMatch *match) {
    add_buffer(parser, match, BUFFER_KV);
}

static void on_compute(LogParser *parser, LogMatch *match) {
    add_buffer(parser, match, BUFFER_COMPUTE);
}

/* With no layers on the GPU, this memory is only scratch space. A second such line adds the KV cache, which
 * is counted already. */
static void on_vram_used(LogParser *parser, LogMatch *match) {
    if (fact(&parser->facts, FACT_GPU_LAYERS) > 0 && !(fact(&parser->facts, FACT_GPU_WEIGHTS) > 0))
        parser_set(parser, match, FACT_GPU_WEIGHTS, match->values[0]);
}

static void on_unplaced_kv(LogParser *parser, LogMatch *match) {
    parser->load.unplaced_kv = match->values[0];
}

/* Each of these makes a row for every name that the function which prints the line has had. The context's
 * settings come from llama_context, llama_init_from_model or llama_new_context_with_model. */
#define SETTING_ROW(regex, name, function)                                                                   \
    { regex, function, .setting = (name) }
#define CONTEXT(name, value, function)                                                                       \
    SETTING_ROW("context: " name " = " value, name, function),                                               \
        SETTING_ROW("_model: " name " = " value, name, function)
#define DIMENSION_ROW(printer, name, function)                                                               \
    { printer ": " name " = " COUNT, .handler = (function) }
#define DIMENSION(name, function)                                                                            \
    DIMENSION_ROW("print_info", name, function), DIMENSION_ROW("print_meta", name, function),                \
        DIMENSION_ROW("load_internal", name, function)

static LogPattern PATTERNS[] = {
    {"llama_model_loader: loaded meta data", .handler = on_model},
    {"embedding_length_per_layer_input", .handler = on_layer_embeddings, .ambiguous = true},
    DIMENSION("n_layer", on_layer_count),
    DIMENSION("n_vocab", on_vocabulary),
    DIMENSION("n_embd", on_d_model),
    {"file size = " SIZE " \\(" REAL " BPW\\)", .handler = on_file_size},
    {"model size = " SIZE " \\(" REAL " BPW\\)", .handler = on_file_size},
    {"print_info: file type = " WORD, on_setting, .setting = "file_type"},
    {"print_meta: model ftype = mostly " WORD, on_setting, .setting = "file_type"},
    {"print_meta: model ftype = " WORD, on_setting, .setting = "file_type"},
    {"using device " WORD " \\(" SKIP_TO("- " COUNT " MiB free"), .handler = on_device},

    {"load_tensors: loading model tensors", .handler = on_new_load},
    {"load_tensors: ggml ctx size", .handler = on_new_load},
    {"load_internal: ggml ctx size", .handler = on_new_load},
    {"take a while\\.\\.\\. \\(mmap = " WORD, on_switch, .setting = "mmap"},
    {"load_tensors: offloaded " COUNT "/" COUNT " layers to GPU", .handler = on_offloaded_layers},
    {"load_internal: offloaded " COUNT "/" COUNT " layers to GPU", .handler = on_offloaded_layers},
    {"offloaded " COUNT "/" COUNT " layers to GPU", .handler = on_offloaded_layers, .ambiguous = true},
    {"model buffer size = " SIZE, .handler = on_weights},
    {"load_tensors: " WORD " buffer size = " SIZE, .handler = on_named_weights},
    {"KV buffer size = " SIZE, .handler = on_kv},
    {"compute buffer size = " SIZE, .handler = on_compute},
    {"mem required = " SIZE, on_fact, FACT_CPU_WEIGHTS, .ambiguous = true},
    {"system memory used = " SIZE, on_fact, FACT_CPU_WEIGHTS, .ambiguous = true},
    {"VRAM used: " SIZE, .handler = on_vram_used, .ambiguous = true},
    {"VRAM used = " SIZE, .handler = on_vram_used, .ambiguous = true},
    {"_model: kv self size = " SIZE, .handler = on_unplaced_kv},

    CONTEXT("n_ctx", COUNT, on_setting),
    CONTEXT("n_batch", COUNT, on_setting),
    CONTEXT("n_ubatch", COUNT, on_setting),
    CONTEXT("n_seq_max", COUNT, on_setting),
    CONTEXT("flash_attn", WORD, on_switch),
    {"load_internal: n_ctx = " COUNT, on_setting, .setting = "n_ctx"},
    {"context: kv_unified = " WORD, on_switch, .setting = "kv_unified"},
    {"Flash Attention was auto, set to " WORD, on_switch, .setting = "flash_attn"},
    {"MiB, K \\(" WORD "\\):", on_setting, .setting = "type_k", .ambiguous = true},
    {"MiB, V \\(" WORD "\\):", on_setting, .setting = "type_v", .ambiguous = true},
    {0},
};

const LogFormat LLAMA_LOAD_LOG = {.preset = "llama.cpp", .patterns = PATTERNS};
