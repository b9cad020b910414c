/* Ollama's server and its own runner. */
#include <string.h>

#include "common/util/text.h"
#include "harness/explain/logs/reading.h"
#include "results/text/scan.h"

static void take_start(LogReading *reading, LogMatch *match) {
    (void)match;
    reading_forget(reading, FACT_CPU_ON_PURPOSE);
}

/* Its own engine does not print a model's shape, so the last model's must not stand in for it. */
static void take_runner(LogReading *reading, LogMatch *match) {
    (void)match;
    reading->avx_variant = false;
    reading->layers = reading->vocabulary = reading->width = reading->file_size = 0;
    cJSON_DeleteItemFromObjectCaseSensitive(reading->facts.settings, "cpu_variant");
}

static void take_device(LogReading *reading, LogMatch *match) {
    /* Old versions give the CPU an id like a GPU's. */
    const char *library =
        memmem(match->start, (size_t)(match->end - match->start), "library=", strlen("library="));
    if (scan(library, "library=cpu", NULL) || scan(library, "library=CPU", NULL))
        reading_set(reading, match, FACT_MEMORY, match->values[0]);
    else
        reading_list_device(reading, match, match->word, match->values[1]);
}

static void take_request(LogReading *reading, LogMatch *match) {
    take_new_load(reading, match);
    take_asked_layers(reading, match);
}

/* The scheduler's plan, which the runner's own lines replace. A request for more layers overrides it. */
static void take_plan(LogReading *reading, LogMatch *match) {
    take_request(reading, match);
    double planned = match->values[1];
    reading_set(reading, match, FACT_LAYERS, match->values[0]);
    if (planned == 0 || !(fact(&reading->facts, FACT_ASKED_GPU_LAYERS) > planned))
        reading_set(reading, match, FACT_GPU_LAYERS, planned);
}

static void take_buffer(LogReading *reading, LogMatch *match) {
    const char *pattern = match->pattern_row->pattern;
    BufferKind kind = text_after(pattern, "model") ? BUFFER_WEIGHTS
                      : text_after(pattern, "kv")  ? BUFFER_KV
                                                   : BUFFER_COMPUTE;
    match->start -= match->start > reading->text && match->start[-1] == '"';
    reading_add_buffer(reading, match, kind, match->word, match->values[0]);
}

static void take_cache_type(LogReading *reading, LogMatch *match) {
    reading_set_text(reading, "type_k", match->word);
    reading_set_text(reading, "type_v", match->word);
}

static void take_refusal(LogReading *reading, LogMatch *match) {
    reading_set(reading, match, FACT_MEMORY_NEEDED, match->values[0]);
    reading_set(reading, match, FACT_OUT_OF_MEMORY, 1);
}

static const LogPattern PATTERNS[] = {
    {"source=routes.go:", .take = NULL},
    {"source=sched.go:", .take = NULL},
    {"source=server.go:", .take = NULL},
    {"source=ggml.go:", .take = NULL},
    {"source=runner.go:", .take = NULL},
    {"msg=\"server config\"", .take = take_start, .weak = true},
    {"Listening on*(version @)", take_setting, .setting = "version", .weak = true},
    {"OLLAMA_LLM_LIBRARY:cpu", take_yes, .fact = FACT_CPU_ON_PURPOSE},
    {"starting go runner", .take = take_runner},
    {"starting ollama engine", .take = take_runner},
    {"CPU has AVX", take_yes, FACT_CPU_HAS_AVX, .weak = true},
    {"CPU does not have vector extensions", take_no, FACT_CPU_HAS_AVX, .weak = true},

    {"inference compute\" id=@*total=\"~\" available=\"~\"", .take = take_device},
    {"gpu memory\" id=@*available=\"~\" free=\"~\"", .take = take_device},
    {"system memory\" total=\"~\"", take_fact, .fact = FACT_MEMORY},
    {"requires more system memory (~) than is available", .take = take_refusal},

    {"layers.requested=@ layers.model=% layers.offload=%", .take = take_plan},
    {"model layers\"=% requested=@", .take = take_request},
    {"model weights\" device=@ size=\"~\"", .take = take_buffer},
    {"model weights\" buffer=@ size=\"~\"", .take = take_buffer},
    {"kv cache\" device=@ size=\"~\"", .take = take_buffer},
    {"compute graph\" device=@ size=\"~\"", .take = take_buffer},

    {"Parallel:%", take_chosen, FACT_COUNT, "n_seq_max", .weak = true},
    {"FlashAttention:@", take_switch, .setting = "flash_attn", .weak = true},
    {"NumThreads:% GPULayers:", take_chosen, FACT_THREADS, .setting = "n_threads"},
    {"BatchSize:%", take_chosen, FACT_COUNT, "n_batch", .weak = true},
    {"KvSize:%", take_chosen, FACT_COUNT, "n_ctx", .weak = true},
    {"KvCacheType:@", .take = take_cache_type, .weak = true},
    {"--threads %", take_fact, FACT_THREADS, "n_threads", .weak = true},
    {"--ctx-size %", take_setting, .setting = "n_ctx", .weak = true},
    {"--batch-size %", take_setting, .setting = "n_batch", .weak = true},
    {0},
};

const LogFormat OLLAMA_READER = {FAMILY_OLLAMA, .patterns = PATTERNS};
