/* The actions for the lines that say how an engine was built, and which instructions and threads it uses. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/actions.h"

enum { MOST_FEATURES = 96, LONGEST_FLAGS = 2048 };

static void on_build(LogParser *parser, LogMatch *match) {
    char *build = xprintf("%.0f (%s)", match->values[0], match->word);
    settings_set_text(parser_facts(parser), "build", build);
    free(build);
}

/* The match ends "with COMPILER for". The target platform follows, and then "(debug)" if assertions are on.
 */
static void on_build_line(LogParser *parser, LogMatch *match) {
    static LogPattern platform = {.regex = "(?: Linux)?+\\s*+\\S*+"};
    static LogPattern x86 = {.regex = "(?: Linux)? x(?:86|64)"};
    static LogPattern debug = {.regex = " \\(debug\\)"};
    on_build(parser, match);
    const char *compiler = strstr(match->start, "with") + strlen("with");
    char *text = xstrndup(compiler, (size_t)(match->end - compiler) - strlen("for"));
    settings_set_text(parser_facts(parser), "compiler", text_trim(text));
    free(text);
    LogMatch next;
    parser_set(parser, match, FACT_X86, log_pattern_match(&x86, match->end, parser->text_end, &next));
    if (log_pattern_match(&platform, match->end, parser->text_end, &next))
        match->end = next.end;
    if (log_pattern_match(&debug, match->end, parser->text_end, &next)) {
        match->end = next.end;
        parser_set(parser, match, FACT_DEBUG_BUILD, 1);
    } else if (text_after(match->start, "build:") && parser_fact(parser, FACT_DEBUG_BUILD) != 1) {
        /* Only this form of the line is known to say "(debug)" for a debug build. */
        parser_set(parser, match, FACT_DEBUG_BUILD, 0);
    }
}

/* The numbers are the threads, perhaps those for prompts, and then the CPUs. */
static void on_threads(LogParser *parser, LogMatch *match) {
    bool has_batch = match->values[2] > 0;
    double cpus = match->values[has_batch ? 2 : 1];
    if (match->values[0] > 0) {
        parser_set(parser, match, FACT_THREADS, match->values[0]);
        settings_set_number(parser_facts(parser), "n_threads", match->values[0]);
    }
    if (has_batch)
        settings_set_number(parser_facts(parser), "n_threads_batch", match->values[1]);
    if (cpus > 0)
        parser_set(parser, match, FACT_CPUS, cpus);
}

/* Reads the list that begins at the match, and extends the match to the end of the list. An old list gives
 * every feature with 0 or 1, and a new list gives only the features that are on. */
static void read_features(const LogParser *parser, LogMatch *match, Strings *on, Strings *off) {
    /* An item is written "| AVX = 1", "CPU : AVX = 1" or "CPU.0.AVX=1". */
    static LogPattern item = {.regex =
                                  "(?: \\|)? (?:CPU : |CPU\\.\\d+\\.)?+(?<word>[A-Z0-9_]{1,31}) = {count}"};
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
    read_features(parser, match, &on, &off);
    bool avx2 = strings_contain(&on, "AVX2"), avx = avx2 || strings_contain(&on, "AVX");
    bool other_simd =
        strings_contain(&on, "NEON") || strings_contain(&on, "VSX") || strings_contain(&on, "RISCV_V");
    /* These features are listed after AVX2, so they show that the line was not cut short before it. */
    bool complete = strings_contain(&off, "NEON") || strings_contain(&on, "LLAMAFILE") ||
                    strings_contain(&on, "OPENMP") || strings_contain(&on, "REPACK");
    complete |= strings_contain(&off, "AVX2") && strings_contain(&on, "SSE3");
    bool x86 =
        parser_fact(parser, FACT_X86) == 1 || strings_contain(&on, "SSE3") || strings_contain(&off, "NEON");
    parser_forget(parser, FACT_LACKS_AVX);
    parser_forget(parser, FACT_LACKS_AVX2);
    if (avx || other_simd || (complete && x86))
        parser_set(parser, match, FACT_LACKS_AVX, !avx && !other_simd);
    if (avx2 || other_simd || (avx && (complete || strings_contain(&off, "AVX2"))))
        parser_set(parser, match, FACT_LACKS_AVX2, !avx2 && !other_simd);
    /* Until late 2024 every GPU back end counted as BLAS. */
    if (strings_contain(&off, "BLAS") && !other_simd)
        parser_set(parser, match, FACT_CPU_ONLY, 1);
    if (avx || other_simd || complete) {
        char *list = strings_join(&on, " ");
        settings_set_text(parser_facts(parser), "cpu_features", list);
        free(list);
    }
    strings_release(&on);
    strings_release(&off);
}

/* ggml loads the best variant of its CPU back end that the CPU can run, so the variant shows what the CPU
 * has. */
static void on_variant(LogParser *parser, LogMatch *match) {
    static Regex only_avx = {.pattern = "^(?:sandybridge|ivybridge|piledriver)$"};
    static Regex with_avx2 = {
        .pattern = "^(?:haswell|skylakex|(?:cannon|cascade|ice|cooper|alder)lake|zen4|sapphirerapids)$"};
    char *name = match->word, *suffix = strrchr(name, '.');
    match->start = match->word_start - strlen("ggml-cpu-"); /* the folder is left out of the evidence */
    if (suffix)
        *suffix = '\0';
    on_setting(parser, match);
    bool avx2 = regex_search(&with_avx2, name, NULL), avx = avx2 || regex_search(&only_avx, name, NULL);
    parser_set(parser, match, FACT_AVX_VARIANT, avx);
    if (avx) {
        parser_set(parser, match, FACT_CPU_HAS_AVX, 1);
        parser_set(parser, match, FACT_CPU_HAS_AVX2, avx2);
    } else if (text_equal(name, "x64") || text_equal(name, "sse42")) {
        parser_set(parser, match, FACT_X86, 1);
    }
}

/* The word is the best that the CPU has, in any letter case. */
static void on_cpu_level(LogParser *parser, LogMatch *match) {
    text_lower(match->word);
    parser_set(parser, match, FACT_CPU_HAS_AVX, 1);
    parser_set(parser, match, FACT_CPU_HAS_AVX2, !text_equal(match->word, "avx"));
}

/* A list of flags without avx proves nothing, because it may have been cut short. */
static void on_cpu_flags(LogParser *parser, LogMatch *match) {
    size_t length = strnlen(match->end, LONGEST_FLAGS);
    const char *avx = memmem(match->end, length, " avx ", 5), *avx2 = memmem(match->end, length, " avx2 ", 6);
    if (avx) {
        match->end = avx + 4;
        parser_set(parser, match, FACT_CPU_HAS_AVX, 1);
    }
    if (avx2) {
        match->end = avx2 + 5;
        parser_set(parser, match, FACT_CPU_HAS_AVX2, 1);
    }
}

const NamedAction BUILD_ACTIONS[] = {
    {"build", on_build},         {"build-line", on_build_line},
    {"threads", on_threads},     {"features", on_features},
    {"cpu-variant", on_variant}, {"cpu-level", on_cpu_level},
    {"cpu-flags", on_cpu_flags}, {0},
};
