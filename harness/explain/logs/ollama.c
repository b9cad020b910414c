/* The log of Ollama's server, and of Ollama's own runner. */

#include "common/util/text.h"
#include "harness/explain/logs/parser.h"

static void on_start(LogParser *parser, LogMatch *match) {
    (void)match;
    parser_forget(parser, FACT_CPU_ON_PURPOSE);
}

/* Ollama's own runner does not print a model's dimensions, so those of the previous model are forgotten. */
static void on_runner(LogParser *parser, LogMatch *match) {
    (void)match;
    parser->avx_variant = false;
    parser->layers = parser->vocabulary = parser->d_model = parser->file_size = 0;
    cJSON_DeleteItemFromObjectCaseSensitive(parser->facts.settings, "cpu_variant");
}

static void on_device(LogParser *parser, LogMatch *match) {
    /* Old versions give the CPU an id like a GPU's, so only the library tells them apart. */
    static LogPattern cpu_library = {.regex = SKIP_TO("library=") "(?:cpu|CPU)"};
    if (log_pattern_match(&cpu_library, match->start, match->end, &(LogMatch){0}))
        parser_set(parser, match, FACT_MEMORY, match->values[0]);
    else
        parser_list_device(parser, match, match->word, match->values[1]);
}

static void on_request(LogParser *parser, LogMatch *match) {
    on_new_load(parser, match);
    on_asked_layers(parser, match);
}

/* This is only the scheduler's plan, and the runner's later lines replace it. If the request asked for more
 * layers than the plan has, Ollama follows the request. */
static void on_plan(LogParser *parser, LogMatch *match) {
    on_request(parser, match);
    double planned = match->values[1];
    parser_set(parser, match, FACT_LAYERS, match->values[0]);
    if (planned == 0 || !(fact(&parser->facts, FACT_ASKED_GPU_LAYERS) > planned))
        parser_set(parser, match, FACT_GPU_LAYERS, planned);
}

static void add_buffer(LogParser *parser, LogMatch *match, BufferKind kind) {
    if (match->start > parser->text && match->start[-1] == '"')
        match->start--; /* the evidence gets the opening quotation mark too */
    parser_add_buffer(parser, match, kind, match->word, match->values[0]);
}

static void on_weights(LogParser *parser, LogMatch *match) {
    add_buffer(parser, match, BUFFER_WEIGHTS);
}

static void on_kv(LogParser *parser, LogMatch *match) {
    add_buffer(parser, match, BUFFER_KV);
}

static void on_compute(LogParser *parser, LogMatch *match) {
    add_buffer(parser, match, BUFFER_COMPUTE);
}

static void on_cache_type(LogParser *parser, LogMatch *match) {
    parser_set_text(parser, "type_k", match->word);
    parser_set_text(parser, "type_v", match->word);
}

static void on_refusal(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, FACT_MEMORY_NEEDED, match->values[0]);
    parser_set(parser, match, FACT_OUT_OF_MEMORY, 1);
}

static LogPattern PATTERNS[] = {
    {"source=routes\\.go:", .handler = NULL},
    {"source=sched\\.go:", .handler = NULL},
    {"source=server\\.go:", .handler = NULL},
    {"source=ggml\\.go:", .handler = NULL},
    {"source=runner\\.go:", .handler = NULL},
    {"msg=\"server config\"", .handler = on_start, .ambiguous = true},
    {"Listening on" SKIP_TO("\\(version ") WORD "\\)", on_setting, .setting = "version", .ambiguous = true},
    {"OLLAMA_LLM_LIBRARY:cpu", on_yes, .fact = FACT_CPU_ON_PURPOSE},
    {"starting go runner", .handler = on_runner},
    {"starting ollama engine", .handler = on_runner},
    {"CPU has AVX", on_yes, FACT_CPU_HAS_AVX, .ambiguous = true},
    {"CPU does not have vector extensions", on_no, FACT_CPU_HAS_AVX, .ambiguous = true},

    {"inference compute\" id=" WORD SKIP_TO("total=\"") SIZE "\" available=\"" SIZE "\"",
     .handler = on_device},
    {"gpu memory\" id=" WORD SKIP_TO("available=\"") SIZE "\" free=\"" SIZE "\"", .handler = on_device},
    {"system memory\" total=\"" SIZE "\"", on_fact, .fact = FACT_MEMORY},
    {"requires more system memory \\(" SIZE "\\) than is available", .handler = on_refusal},

    {"layers\\.requested=" WORD " layers\\.model=" COUNT " layers\\.offload=" COUNT, .handler = on_plan},
    {"model layers\"=" COUNT " requested=" WORD, .handler = on_request},
    {"model weights\" device=" WORD " size=\"" SIZE "\"", .handler = on_weights},
    {"model weights\" buffer=" WORD " size=\"" SIZE "\"", .handler = on_weights},
    {"kv cache\" device=" WORD " size=\"" SIZE "\"", .handler = on_kv},
    {"compute graph\" device=" WORD " size=\"" SIZE "\"", .handler = on_compute},

    {"Parallel:" COUNT, on_nonzero_setting, .setting = "n_seq_max", .ambiguous = true},
    {"FlashAttention:" WORD, on_switch, .setting = "flash_attn", .ambiguous = true},
    {"NumThreads:" COUNT " GPULayers:", on_nonzero_fact, FACT_THREADS, .setting = "n_threads"},
    {"BatchSize:" COUNT, on_nonzero_setting, .setting = "n_batch", .ambiguous = true},
    {"KvSize:" COUNT, on_nonzero_setting, .setting = "n_ctx", .ambiguous = true},
    {"KvCacheType:" WORD, .handler = on_cache_type, .ambiguous = true},
    {"--threads " COUNT, on_fact, FACT_THREADS, "n_threads", .ambiguous = true},
    {"--ctx-size " COUNT, on_setting, .setting = "n_ctx", .ambiguous = true},
    {"--batch-size " COUNT, on_setting, .setting = "n_batch", .ambiguous = true},
    {0},
};

const LogFormat OLLAMA_LOG = {.preset = "ollama", .patterns = PATTERNS, .wraps_llama_cpp = true};
