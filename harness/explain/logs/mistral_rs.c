/* mistral.rs, and what Cargo prints before it runs it. */
#include <math.h>

#include "common/util/text.h"
#include "harness/explain/logs/reading.h"
#include "results/text/scan.h"

static void take_features(LogReading *reading, LogMatch *match) {
    bool avx = scan(match->start, "avx: true", NULL), neon = text_equal(match->word, "true");
    reading_set(reading, match, FACT_LACKS_AVX, !avx && !neon);
    reading_set_text(reading, "cpu_features", avx ? "AVX" : neon ? "NEON" : "");
}

/* Both counts come from the ranges, so that a list that was cut short leaves no layer on the CPU. */
static void add_layers(LogReading *reading, LogMatch *match, double count) {
    bool gpu = text_after(match->word, "cuda[") || text_after(match->word, "metal[");
    if (count < 1 || (!gpu && !text_equal(match->word, "cpu")))
        return;
    if (match->values[0] == 0)
        take_new_load(reading, match);
    else if (isnan(fact(&reading->facts, FACT_LAYERS)))
        return;
    /* Old versions have a line for each layer, of which the first on each side is enough to quote. */
    double on_gpu = fact(&reading->facts, FACT_GPU_LAYERS), all = fact(&reading->facts, FACT_LAYERS);
    bool first = gpu ? !(on_gpu > 0) : !(all > on_gpu);
    const char *quote = first || count > 1 ? reading_quote(reading, match) : NULL;
    facts_add(&reading->facts, FACT_GPU_LAYERS, gpu ? count : 0, quote);
    facts_add(&reading->facts, FACT_LAYERS, count, NULL);
    double gib;
    if (gpu)
        take_gpu(reading, match);
    else if (scan(match->end, " (% GB)", &gib))
        reading_set(reading, match, FACT_MEMORY, gib * 1024);
}

static void take_range(LogReading *reading, LogMatch *match) {
    add_layers(reading, match, match->values[1] - match->values[0] + 1);
}

static void take_layer(LogReading *reading, LogMatch *match) {
    add_layers(reading, match, 1);
}

static void take_split(LogReading *reading, LogMatch *match) {
    reading_set(reading, match, FACT_GPU_LAYERS, match->values[0]);
    reading_set(reading, match, FACT_LAYERS, match->values[0] + match->values[1]);
}

static const LogPattern PATTERNS[] = {
    {"mistralrs_core", .take = NULL},
    {"mistralrs_server", .take = NULL},
    {"mistralrs-server", .take = NULL},
    {"avx: @, neon: @, simd128", .take = take_features, .weak = true},
    {"[unoptimized + debuginfo] target", take_yes, FACT_DEBUG_BUILD, .weak = true},
    {"[unoptimized] target", take_yes, FACT_DEBUG_BUILD, .weak = true},
    {"target/debug/", take_yes, FACT_DEBUG_BUILD, .weak = true},
    {"target\\debug\\", take_yes, FACT_DEBUG_BUILD, .weak = true},
    {"[optimized", take_no, FACT_DEBUG_BUILD, .weak = true},
    {"target/release/", take_no, FACT_DEBUG_BUILD, .weak = true},
    {"target\\release\\", take_no, FACT_DEBUG_BUILD, .weak = true},
    {"Detected minimum CUDA compute capability", .take = take_gpu, .weak = true},
    {"Model has % repeating layers", .take = take_new_load},
    {"Layers %-%: @", .take = take_range, .weak = true},
    {"Layer %: @", .take = take_layer, .weak = true},
    {"Using % repeating layers on GPU and % repeating layers on host", .take = take_split},
    {"Allocating ~ for PagedAttention KV cache", take_fact, .fact = FACT_GPU_KV},
    {"Using PagedAttention with block size %", take_setting, .setting = "block_size"},
    {0},
};

const LogFormat MISTRAL_RS_READER = {FAMILY_MISTRAL_RS, .patterns = PATTERNS};
