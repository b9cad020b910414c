/* The log of mistral.rs, and the lines that Cargo prints before it runs the program. */
#include <math.h>

#include "common/util/text.h"
#include "harness/explain/logs/parser.h"

static void on_features(LogParser *parser, LogMatch *match) {
    static LogPattern has_avx = {.regex = "avx: true"};
    const char *features = "";
    if (log_pattern_match(&has_avx, match->start, match->end, &(LogMatch){0}))
        features = "AVX";
    else if (text_equal(match->word, "true"))
        features = "NEON";
    parser_set(parser, match, FACT_LACKS_AVX, !*features);
    parser_set_text(parser, "cpu_features", features);
}

/* The total number of layers is also summed from these lines. Otherwise a list that was cut short would look
 * as if the remaining layers were on the CPU. */
static void add_layers(LogParser *parser, LogMatch *match, double count) {
    bool gpu = text_after(match->word, "cuda[") || text_after(match->word, "metal[");
    if (count < 1 || (!gpu && !text_equal(match->word, "cpu")))
        return;
    if (match->values[0] == 0)
        on_new_load(parser, match);
    else if (isnan(fact(&parser->facts, FACT_LAYERS)))
        return;
    /* Old versions print a line for each layer. The first for the GPU and the first for the CPU are enough
     * evidence. */
    double offloaded = fact(&parser->facts, FACT_GPU_LAYERS), all = fact(&parser->facts, FACT_LAYERS);
    bool first = gpu ? !(offloaded > 0) : !(all > offloaded);
    const char *line = first || count > 1 ? parser_evidence(parser, match) : NULL;
    facts_add(&parser->facts, FACT_GPU_LAYERS, gpu ? count : 0, line);
    facts_add(&parser->facts, FACT_LAYERS, count, NULL);
    static LogPattern memory_gib = {.regex = " \\(" COUNT " GB\\)"};
    LogMatch memory;
    if (gpu)
        on_gpu(parser, match);
    else if (log_pattern_match(&memory_gib, match->end, parser->text_end, &memory))
        parser_set(parser, match, FACT_MEMORY, memory.values[0] * 1024);
}

static void on_range(LogParser *parser, LogMatch *match) {
    add_layers(parser, match, match->values[1] - match->values[0] + 1);
}

static void on_layer(LogParser *parser, LogMatch *match) {
    add_layers(parser, match, 1);
}

static void on_split(LogParser *parser, LogMatch *match) {
    parser_set(parser, match, FACT_GPU_LAYERS, match->values[0]);
    parser_set(parser, match, FACT_LAYERS, match->values[0] + match->values[1]);
}

static LogPattern PATTERNS[] = {
    {"mistralrs_core", .handler = NULL},
    {"mistralrs_server", .handler = NULL},
    {"mistralrs-server", .handler = NULL},
    {"avx: " WORD ", neon: " WORD ", simd128", .handler = on_features, .ambiguous = true},
    {"\\[unoptimized \\+ debuginfo\\] target", on_yes, FACT_DEBUG_BUILD, .ambiguous = true},
    {"\\[unoptimized\\] target", on_yes, FACT_DEBUG_BUILD, .ambiguous = true},
    {"target/debug/", on_yes, FACT_DEBUG_BUILD, .ambiguous = true},
    {"target\\\\debug\\\\", on_yes, FACT_DEBUG_BUILD, .ambiguous = true},
    {"\\[optimized", on_no, FACT_DEBUG_BUILD, .ambiguous = true},
    {"target/release/", on_no, FACT_DEBUG_BUILD, .ambiguous = true},
    {"target\\\\release\\\\", on_no, FACT_DEBUG_BUILD, .ambiguous = true},
    {"Detected minimum CUDA compute capability", .handler = on_gpu, .ambiguous = true},
    {"Model has " COUNT " repeating layers", .handler = on_new_load},
    {"Layers " COUNT "-" COUNT ": " WORD, .handler = on_range, .ambiguous = true},
    {"Layer " COUNT ": " WORD, .handler = on_layer, .ambiguous = true},
    {"Using " COUNT " repeating layers on GPU and " COUNT " repeating layers on host", .handler = on_split},
    {"Allocating " SIZE " for PagedAttention KV cache", on_fact, .fact = FACT_GPU_KV},
    {"Using PagedAttention with block size " COUNT, on_setting, .setting = "block_size"},
    {0},
};

const LogFormat MISTRAL_RS_LOG = {.preset = "mistral.rs", .patterns = PATTERNS};
