/* LocalAI, which prints the options that it loads a model with as a Go structure. */
#include "harness/explain/logs/reading.h"

static void take_options(LogReading *reading, LogMatch *match) {
    take_new_load(reading, match);
    reading_set(reading, match, FACT_ASKED_GPU_LAYERS, match->values[0]);
}

static const LogPattern PATTERNS[] = {
    {"LocalAI version:", .take = NULL},
    {"Starting LocalAI using % threads", take_chosen, FACT_THREADS, .setting = "n_threads"},
    {"NGPULayers:%", .take = take_options},
    {"TensorSplit:*Threads:%", take_chosen, FACT_THREADS, "n_threads", .weak = true},
    {"ContextSize:%", take_chosen, FACT_COUNT, "n_ctx", .weak = true},
    {"NBatch:%", take_chosen, FACT_COUNT, "n_batch", .weak = true},
    {"F16Memory:@", take_switch, .setting = "f16", .weak = true},
    {"LowVRAM:@", take_switch, .setting = "low_vram", .weak = true},
    {"MMap:@", take_switch, .setting = "mmap", .weak = true},
    {"CPU: AVX found OK", take_yes, .fact = FACT_CPU_HAS_AVX},
    {"CPU: no AVX found", take_no, .fact = FACT_CPU_HAS_AVX},
    {0},
};

const LogFormat LOCALAI_READER = {FAMILY_LOCALAI, PATTERNS, " GRPC("};
