/* vLLM, which prints its arguments as Python does, as "name=value" or in a dictionary. */
#include <string.h>

#include "common/util/text.h"
#include "harness/explain/logs/reading.h"

static void take_start(LogReading *reading, LogMatch *match) {
    take_setting(reading, match);
    reading_forget(reading, FACT_CPU_LAYER_WEIGHTS);
    reading_forget(reading, FACT_CPU_ON_PURPOSE);
    reading_forget(reading, FACT_OUT_OF_MEMORY);
}

static void take_platform(LogReading *reading, LogMatch *match) {
    match->word[strcspn(match->word, ".")] = '\0';
    take_setting(reading, match);
    take_new_load(reading, match);
    if (text_equal(match->word, "cpu"))
        reading_set(reading, match, FACT_GPU_LAYERS, 0);
    else if (text_equal(match->word, "cuda") || text_equal(match->word, "rocm") ||
             text_equal(match->word, "xpu"))
        take_gpu(reading, match);
}

static void take_offload(LogReading *reading, LogMatch *match) {
    take_setting(reading, match);
    reading_set(reading, match, FACT_CPU_LAYER_WEIGHTS, match->values[0] * 1024);
}

/* Each worker says the same of its own share, so these are not added up. */
static void take_weights(LogReading *reading, LogMatch *match) {
    bool cpu = fact(&reading->facts, FACT_GPU_LAYERS) == 0;
    reading_set(reading, match, cpu ? FACT_CPU_WEIGHTS : FACT_GPU_WEIGHTS, match->values[0]);
}

static void take_preemptions(LogReading *reading, LogMatch *match) {
    if (match->values[0] > 0)
        take_yes(reading, match);
}

#define ARGUMENT(name, value, how)                                                                           \
    {name "=" value, how, .setting = (name), .weak = true}, {                                                \
        name "': " value, how, .setting = (name), .weak = true                                               \
    }

static const LogPattern PATTERNS[] = {
    {"vLLM API server version @", take_start, .setting = "version"},
    {"LLM engine (v@) with config", take_setting, .setting = "version"},
    {"Automatically detected platform @", take_platform, .setting = "platform"},
    {"device_config=@", take_platform, .setting = "platform", .weak = true},
    {"device='cpu'", take_yes, FACT_CPU_ON_PURPOSE, .weak = true},
    {"'device': 'cpu'", take_yes, FACT_CPU_ON_PURPOSE, .weak = true},
    {"Model loading took ~", .take = take_weights, .weak = true},
    {"Loading model weights took ~", .take = take_weights, .weak = true},
    {"is preempted by PreemptionMode", take_yes, .fact = FACT_OUT_OF_MEMORY},
    {"Preemptions: %", take_preemptions, FACT_OUT_OF_MEMORY, .weak = true},
    {"max_seq_len=%", take_setting, .setting = "n_ctx", .weak = true},
    {"dtype=torch.@", take_setting, .setting = "dtype", .weak = true},
    {"kv_cache_dtype=@", take_setting, .setting = "kv_cache_dtype", .weak = true},
    {"quantization=@", take_setting, .setting = "quantization", .weak = true},
    ARGUMENT("cpu_offload_gb", "#", take_offload),
    ARGUMENT("gpu_memory_utilization", "#", take_setting),
    ARGUMENT("max_num_batched_tokens", "%", take_setting),
    ARGUMENT("max_num_seqs", "%", take_setting),
    ARGUMENT("tensor_parallel_size", "%", take_setting),
    ARGUMENT("enforce_eager", "@", take_switch),
    ARGUMENT("enable_prefix_caching", "@", take_switch),
    {0},
};

const LogFormat VLLM_READER = {FAMILY_VLLM, .patterns = PATTERNS};
