/* The instructions that ggml was built with. An old list has each with 0 or 1, and a new one has only those
 * that are on. Ollama's has its base library's beside those of the variant that it loaded. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/reading.h"
#include "results/text/scan.h"

enum { MOST_FEATURES = 96, LONGEST_NAME = 32 };

/* Reads the list from the hit's start, and extends the hit over it. */
static void read_list(LogMatch *match, Strings *on, Strings *off) {
    const char *at = match->start;
    for (int count = 0; count < MOST_FEATURES; count++) {
        double value;
        const char *name = scan(at, " CPU : ", NULL);
        name = name ? name : scan(at, " CPU.%.", &value);
        name = name ? name : scan(at, " ", NULL);
        size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        const char *end = length && length < LONGEST_NAME ? scan(name + length, " = %", &value) : NULL;
        if (!end)
            return;
        char feature[LONGEST_NAME] = "";
        memcpy(feature, name, length);
        if (!strings_contain(value > 0 ? on : off, feature))
            strings_add(value > 0 ? on : off, feature);
        match->end = end;
        at = scan(end, " |", NULL);
        at = at ? at : end;
    }
}

static void take_features(LogReading *reading, LogMatch *match) {
    Strings on = {0}, off = {0};
    read_list(match, &on, &off);
    bool avx = strings_contain(&on, "AVX") || strings_contain(&on, "AVX2");
    bool other =
        strings_contain(&on, "NEON") || strings_contain(&on, "VSX") || strings_contain(&on, "RISCV_V");
    /* These come after AVX, so they show that the line was not cut short before it. */
    bool whole = strings_contain(&off, "NEON") || strings_contain(&on, "LLAMAFILE") ||
                 strings_contain(&on, "OPENMP") || strings_contain(&on, "REPACK");
    whole |= strings_contain(&off, "AVX2") && strings_contain(&on, "SSE3");
    bool x86 = reading->x86 || strings_contain(&on, "SSE3") || strings_contain(&off, "NEON");
    if (avx || other || (whole && x86))
        reading_set(reading, match, FACT_LACKS_AVX, !avx && !other);
    else
        reading_forget(reading, FACT_LACKS_AVX);
    if (avx || other || whole) {
        char *list = strings_join(&on, " ");
        reading_set_text(reading, "cpu_features", list);
        free(list);
    }
    strings_release(&on);
    strings_release(&off);
}

/* ggml loads the best variant that the CPU can run. The path before its name is not quoted. */
static void take_variant(LogReading *reading, LogMatch *match) {
    static const char WITH_AVX[] =
        " sandybridge ivybridge piledriver haswell skylakex cannonlake cascadelake "
        "icelake cooperlake zen4 alderlake sapphirerapids ";
    char *name = match->word, *suffix = strrchr(name, '.');
    match->start = match->end - strlen(name) - strlen("ggml-cpu-");
    if (suffix)
        *suffix = '\0';
    take_setting(reading, match);
    const char *found = strstr(WITH_AVX, name);
    reading->avx_variant = *name && found && found[-1] == ' ' && found[strlen(name)] == ' ';
    reading->x86 |= text_equal(name, "x64") || text_equal(name, "sse42");
    if (reading->avx_variant)
        reading_set(reading, match, FACT_CPU_HAS_AVX, 1);
}

static const LogPattern PATTERNS[] = {
    {"AVX = % | AVX", .take = take_features},
    {"CPU : SSE3 = 1", .take = take_features},
    {"CPU : NEON = 1", .take = take_features},
    {"CPU : LLAMAFILE = 1", .take = take_features},
    {"CPU : OPENMP = 1", .take = take_features},
    {"CPU.0.SSE3=1", .take = take_features},
    {"CPU.0.NEON=1", .take = take_features},
    {"CPU.0.LLAMAFILE=1", .take = take_features},
    {"loaded CPU backend from*ggml-cpu-@", take_variant, .setting = "cpu_variant"},
    {0},
};

const LogFormat CPU_FEATURES_READER = {FAMILY_LLAMA_CPP, .patterns = PATTERNS};
