/* vLLM's log. It prints its arguments as Python does, either as "name=value" or in a dictionary. */
#include <string.h>

#include "common/util/text.h"
#include "harness/explain/logs/parser.h"

static void on_start(LogParser *parser, LogMatch *match) {
    on_setting(parser, match);
    parser_forget(parser, FACT_CPU_LAYER_WEIGHTS);
    parser_forget(parser, FACT_CPU_ON_PURPOSE);
    parser_forget(parser, FACT_OUT_OF_MEMORY);
}

static void on_platform(LogParser *parser, LogMatch *match) {
    match->word[strcspn(match->word, ".")] = '\0';
    on_setting(parser, match);
    on_new_load(parser, match);
    if (text_equal(match->word, "cpu"))
        parser_set(parser, match, FACT_GPU_LAYERS, 0);
    else if (text_equal(match->word, "cuda") || text_equal(match->word, "rocm") ||
             text_equal(match->word, "xpu"))
        on_gpu(parser, match);
}

static void on_offload(LogParser *parser, LogMatch *match) {
    on_setting(parser, match);
    parser_set(parser, match, FACT_CPU_LAYER_WEIGHTS, match->values[0] * 1024);
}

/* Each worker prints this line for its own part of the model, so the sizes are not added up. */
static void on_weights(LogParser *parser, LogMatch *match) {
    bool cpu = fact(&parser->facts, FACT_GPU_LAYERS) == 0;
    parser_set(parser, match, cpu ? FACT_CPU_WEIGHTS : FACT_GPU_WEIGHTS, match->values[0]);
}

static void on_preemptions(LogParser *parser, LogMatch *match) {
    if (match->values[0] > 0)
        on_yes(parser, match);
}

/* Makes a row for each of the two ways to print an argument. */
#define ARGUMENT_ROW(regex, name, function)                                                                  \
    { regex, function, .setting = (name), .ambiguous = true }
#define ARGUMENT(name, value, function)                                                                      \
    ARGUMENT_ROW(name "=" value, name, function), ARGUMENT_ROW(name "': " value, name, function)

static LogPattern PATTERNS[] = {
    {"vLLM API server version " WORD, on_start, .setting = "version"},
    {"LLM engine \\(v" WORD "\\) with config", on_setting, .setting = "version"},
    {"Automatically detected platform " WORD, on_platform, .setting = "platform"},
    {"device_config=" WORD, on_platform, .setting = "platform", .ambiguous = true},
    {"device='cpu'", on_yes, FACT_CPU_ON_PURPOSE, .ambiguous = true},
    {"'device': 'cpu'", on_yes, FACT_CPU_ON_PURPOSE, .ambiguous = true},
    {"Model loading took " SIZE, .handler = on_weights, .ambiguous = true},
    {"Loading model weights took " SIZE, .handler = on_weights, .ambiguous = true},
    {"is preempted by PreemptionMode", on_yes, .fact = FACT_OUT_OF_MEMORY},
    {"Preemptions: " COUNT, on_preemptions, FACT_OUT_OF_MEMORY, .ambiguous = true},
    {"max_seq_len=" COUNT, on_setting, .setting = "n_ctx", .ambiguous = true},
    {"dtype=torch\\." WORD, on_setting, .setting = "dtype", .ambiguous = true},
    {"kv_cache_dtype=" WORD, on_setting, .setting = "kv_cache_dtype", .ambiguous = true},
    {"quantization=" WORD, on_setting, .setting = "quantization", .ambiguous = true},
    ARGUMENT("cpu_offload_gb", REAL, on_offload),
    ARGUMENT("gpu_memory_utilization", REAL, on_setting),
    ARGUMENT("max_num_batched_tokens", COUNT, on_setting),
    ARGUMENT("max_num_seqs", COUNT, on_setting),
    ARGUMENT("tensor_parallel_size", COUNT, on_setting),
    ARGUMENT("enforce_eager", WORD, on_switch),
    ARGUMENT("enable_prefix_caching", WORD, on_switch),
    {0},
};

const LogFormat VLLM_LOG = {.preset = "vllm", .patterns = PATTERNS};
