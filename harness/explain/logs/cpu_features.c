/* The list of CPU instructions that ggml was built with. An old list gives every feature with 0 or 1, and a
 * new list gives only the features that are on. Ollama lists the features of its base library beside those of
 * the variant that it loaded. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/parser.h"

enum { MOST_FEATURES = 96 };

/* Reads the list that begins at the match, and extends the match to the end of the list. */
static void read_list(const LogParser *parser, LogMatch *match, Strings *on, Strings *off) {
    /* An item is written "| AVX = 1", "CPU : AVX = 1" or "CPU.0.AVX=1". */
    static LogPattern item = {.regex =
                                  "(?: \\|)? (?:CPU : |CPU\\.\\d+\\.)?+(?<word>[A-Z0-9_]{1,31}) = " COUNT};
    const char *at = match->start;
    LogMatch feature;
    for (int count = 0; count < MOST_FEATURES && log_pattern_match(&item, at, parser->text_end, &feature);
         count++) {
        Strings *list = feature.values[0] > 0 ? on : off;
        if (!strings_contain(list, feature.word))
            strings_add(list, feature.word);
        at = match->end = feature.end;
    }
}

static void on_features(LogParser *parser, LogMatch *match) {
    Strings on = {0}, off = {0};
    read_list(parser, match, &on, &off);
    bool avx = strings_contain(&on, "AVX") || strings_contain(&on, "AVX2");
    bool other_simd =
        strings_contain(&on, "NEON") || strings_contain(&on, "VSX") || strings_contain(&on, "RISCV_V");
    /* These features are listed after AVX, so they show that the line was not cut short before AVX. */
    bool complete = strings_contain(&off, "NEON") || strings_contain(&on, "LLAMAFILE") ||
                    strings_contain(&on, "OPENMP") || strings_contain(&on, "REPACK");
    complete |= strings_contain(&off, "AVX2") && strings_contain(&on, "SSE3");
    bool x86 = parser->x86 || strings_contain(&on, "SSE3") || strings_contain(&off, "NEON");
    if (avx || other_simd || (complete && x86))
        parser_set(parser, match, FACT_LACKS_AVX, !avx && !other_simd);
    else
        parser_forget(parser, FACT_LACKS_AVX);
    if (avx || other_simd || complete) {
        char *list = strings_join(&on, " ");
        parser_set_text(parser, "cpu_features", list);
        free(list);
    }
    strings_release(&on);
    strings_release(&off);
}

/* ggml loads the best variant of its CPU back end that the CPU can run, so the variant shows what the CPU
 * has. */
static void on_variant(LogParser *parser, LogMatch *match) {
    static const char *const WITH_AVX[] = {"sandybridge", "ivybridge",  "piledriver",  "haswell",
                                           "skylakex",    "cannonlake", "cascadelake", "icelake",
                                           "cooperlake",  "zen4",       "alderlake",   "sapphirerapids"};
    char *name = match->word, *suffix = strrchr(name, '.');
    match->start = match->word_start - strlen("ggml-cpu-"); /* the folder is left out of the evidence */
    if (suffix)
        *suffix = '\0';
    on_setting(parser, match);
    parser->avx_variant = false;
    for (size_t i = 0; i < COUNT_OF(WITH_AVX); i++)
        parser->avx_variant |= text_equal(name, WITH_AVX[i]);
    parser->x86 |= text_equal(name, "x64") || text_equal(name, "sse42");
    if (parser->avx_variant)
        parser_set(parser, match, FACT_CPU_HAS_AVX, 1);
}

static LogPattern PATTERNS[] = {
    {"AVX = " COUNT " \\| AVX", .handler = on_features},
    {"CPU : SSE3 = 1", .handler = on_features},
    {"CPU : NEON = 1", .handler = on_features},
    {"CPU : LLAMAFILE = 1", .handler = on_features},
    {"CPU : OPENMP = 1", .handler = on_features},
    {"CPU\\.0\\.SSE3=1", .handler = on_features},
    {"CPU\\.0\\.NEON=1", .handler = on_features},
    {"CPU\\.0\\.LLAMAFILE=1", .handler = on_features},
    {"loaded CPU backend from" SKIP_TO("ggml-cpu-") WORD, on_variant, .setting = "cpu_variant"},
    {0},
};

const LogFormat CPU_FEATURES_LOG = {.preset = "llama.cpp", .patterns = PATTERNS};
