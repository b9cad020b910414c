/* LocalAI's log. It prints the options that it loads a model with as a Go structure. */
#include "harness/explain/logs/parser.h"

static void on_options(LogParser *parser, LogMatch *match) {
    on_new_load(parser, match);
    parser_set(parser, match, FACT_ASKED_GPU_LAYERS, match->values[0]);
}

static LogPattern PATTERNS[] = {
    {"LocalAI version:", .handler = NULL},
    {"Starting LocalAI using " COUNT " threads", on_nonzero_fact, FACT_THREADS, .setting = "n_threads"},
    {"NGPULayers:" COUNT, .handler = on_options},
    {"TensorSplit:" SKIP_TO("Threads:" COUNT), on_nonzero_fact, FACT_THREADS, "n_threads", .ambiguous = true},
    {"ContextSize:" COUNT, on_nonzero_setting, .setting = "n_ctx", .ambiguous = true},
    {"NBatch:" COUNT, on_nonzero_setting, .setting = "n_batch", .ambiguous = true},
    {"F16Memory:" WORD, on_switch, .setting = "f16", .ambiguous = true},
    {"LowVRAM:" WORD, on_switch, .setting = "low_vram", .ambiguous = true},
    {"MMap:" WORD, on_switch, .setting = "mmap", .ambiguous = true},
    {"CPU: AVX found OK", on_yes, .fact = FACT_CPU_HAS_AVX},
    {"CPU: no AVX found", on_no, .fact = FACT_CPU_HAS_AVX},
    {0},
};

const LogFormat LOCALAI_LOG = {
    .preset = "localai", .patterns = PATTERNS, .wraps_llama_cpp = true, .prefix = " GRPC("};
