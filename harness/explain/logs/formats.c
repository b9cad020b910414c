#include "harness/explain/logs/formats.h"

#include <string.h>

#include "common/embedded/embedded.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/explain/logs/actions.h"

#define FOLDER "harness/explain/logs/patterns/"

/* The facts that a pattern may name. */
static const char *const FACT_NAMES[FACT_COUNT] = {
    [FACT_THREADS] = "threads",
    [FACT_CPUS] = "cpus",
    [FACT_LACKS_AVX] = "lacks-avx",
    [FACT_LACKS_AVX2] = "lacks-avx2",
    [FACT_CPU_HAS_AVX] = "cpu-has-avx",
    [FACT_CPU_HAS_AVX2] = "cpu-has-avx2",
    [FACT_DEBUG_BUILD] = "debug-build",
    [FACT_GPU_NAMED] = "gpu-named",
    [FACT_GPU_UNUSABLE] = "gpu-unusable",
    [FACT_GPU_SKIPPED] = "gpu-skipped",
    [FACT_SOFTWARE_GPU] = "software-gpu",
    [FACT_CPU_ONLY] = "cpu-only",
    [FACT_CPU_ON_PURPOSE] = "cpu-on-purpose",
    [FACT_NONE_OFFLOADED] = "none-offloaded",
    [FACT_PART_ON_CPU] = "part-on-cpu",
    [FACT_VRAM_FREE] = "vram-free",
    [FACT_PLANNED_SIZE] = "planned-size",
    [FACT_PLANNED_ROOM] = "planned-room",
    [FACT_CPU_WEIGHTS] = "cpu-weights",
    [FACT_GPU_WEIGHTS] = "gpu-weights",
    [FACT_CPU_KV] = "cpu-kv",
    [FACT_GPU_KV] = "gpu-kv",
    [FACT_EXPERTS] = "experts",
    [FACT_EXPERTS_ON_CPU] = "experts-on-cpu",
    [FACT_MEMORY] = "memory",
    [FACT_MEMORY_FREE] = "memory-free",
    [FACT_MEMORY_NEEDED] = "memory-needed",
    [FACT_OUT_OF_MEMORY] = "out-of-memory",
    [FACT_OVER_WORKING_SET] = "over-working-set",
    [FACT_ATTENTION_REFUSED] = "attention-refused",
    [FACT_SLOW_KERNEL] = "slow-kernel",
    [FACT_ALL_CACHE_KERNELS] = "all-cache-kernels",
    [FACT_GRAPH_SPLITS] = "graph-splits",
    [FACT_ENCODER_ON_CPU] = "encoder-on-cpu",
    [FACT_ENCODER_MS] = "encoder-ms",
    [FACT_PREEMPTED] = "preempted",
    [FACT_UNIFIED_MEMORY] = "unified-memory",
    [FACT_GPU_LISTED] = "gpu-listed",
    [FACT_GPU_NOT_BUILT] = "gpu-not-built",
    [FACT_FOUND_NO_GPU] = "found-no-gpu",
    [FACT_VRAM_TOTAL] = "vram-total",
    [FACT_ALLOCATION_FAILED] = "allocation-failed",
    [FACT_FITS_BY_TRIAL] = "fits-by-trial",
    [FACT_FITTING] = "fitting",
    [FACT_FIT_FAILED] = "fit-failed",
    [FACT_BLOCKS] = "blocks",
    [FACT_VOCABULARY] = "vocabulary",
    [FACT_D_MODEL] = "d-model",
    [FACT_FILE_SIZE] = "file-size",
    [FACT_BITS_PER_WEIGHT] = "bits-per-weight",
    [FACT_LAYER_EMBEDDINGS] = "layer-embeddings",
    [FACT_GPU_BACK_END] = "gpu-back-end",
    [FACT_GPU_BLOCKS] = "gpu-blocks",
    [FACT_KV_RETRIES] = "kv-retries",
    [FACT_UNPLACED_KV] = "unplaced-kv",
    [FACT_LAYER_KV_ON_CPU] = "layer-kv-on-cpu",
};

static struct {
    LogFormats formats;
    LogPatterns patterns;
    bool failed;
    Error error;
} loaded;

static const char *value_of(const IniSection *section, const char *key) {
    for (size_t i = 0; i < section->entry_count; i++)
        if (text_equal(section->entries[i].key, key))
            return section->entries[i].value;
    return NULL;
}

static bool check_keys(const IniSection *section, const char *keys, Error *err) {
    for (size_t i = 0; i < section->entry_count; i++)
        if (!text_check_choice("key", section->entries[i].key, keys, err))
            return false;
    return true;
}

static bool read_fact(const char *name, FactName *found, Error *err) {
    for (*found = 0; *found < FACT_COUNT; ++*found)
        if (name && text_equal(FACT_NAMES[*found], name))
            return true;
    return !name || FAIL(err, "unknown fact '%s'", name);
}

/* Adds a pattern for each of the section's `match` keys. */
static bool read_line(const LogFormat *format, const IniSection *section, Error *err) {
    const char *action = value_of(section, "action"), *begins = value_of(section, "begins");
    LogPattern pattern = {.format = format,
                          .action = log_action_named(action),
                          .setting = value_of(section, "setting"),
                          .meaning = value_of(section, "means"),
                          .advice = value_of(section, "advice"),
                          .once = text_equal(value_of(section, "once"), "yes"),
                          .ambiguous = text_equal(value_of(section, "ambiguous"), "yes"),
                          .main_model_only = text_equal(value_of(section, "main_model_only"), "yes")};
    if (!check_keys(section,
                    "versions|match|action|fact|setting|means|advice|begins|once|ambiguous|main_model_only",
                    err) ||
        !read_fact(value_of(section, "fact"), &pattern.fact, err) ||
        (begins && !text_check_choice("boundary", begins, "start|load", err)))
        return false;
    if (action && !pattern.action)
        return FAIL(err, "unknown action '%s'", action);
    if (!value_of(section, "versions") || !value_of(section, "match"))
        return FAIL(err, "a line needs 'versions' and 'match'");
    if (begins)
        pattern.begins = text_equal(begins, "start") ? BEGINS_START : BEGINS_LOAD;
    for (const IniEntry *entry = section->entries; entry < section->entries + section->entry_count; entry++)
        if (text_equal(entry->key, "match")) {
            pattern.regex = entry->value;
            *PUSH(loaded.patterns.items, loaded.patterns.count) = pattern;
        }
    return true;
}

static bool read_format(LogFormat *format, const IniSection *section, Error *err) {
    const char *wraps = value_of(section, "wraps");
    for (size_t i = 0; wraps && i < loaded.formats.count; i++)
        if (preset_is(loaded.formats.items[i].engine, wraps))
            format->wraps = &loaded.formats.items[i];
    format->prefix = value_of(section, "prefix");
    format->get_log = value_of(section, "get_log");
    format->url = value_of(section, "url");
    if (wraps && !format->wraps)
        return FAIL(err, "there is no file of patterns for '%s'", wraps);
    return check_keys(section, "wraps|prefix|get_log|url", err);
}

static bool read_sections(LogFormat *format, Error *err) {
    const Ini *ini = &format->ini;
    for (const IniSection *section = ini->sections; section < ini->sections + ini->section_count; section++) {
        bool is_line = text_equal(section->kind, "line");
        if (!is_line && !text_equal(section->kind, "format"))
            return ini_refuse_section(ini, section, "format|line NAME", err);
        if (!(is_line ? read_line(format, section, err) : read_format(format, section, err)))
            return FAIL_AT_LINE(err, ini, section->line);
    }
    return true;
}

/* A file of patterns has the name of its engine's preset. */
static bool add_file(const EmbeddedFile *file, Error *err) {
    const char *name = text_after(file->path, FOLDER);
    Presets presets = presets_all();
    LogFormat *format = PUSH(loaded.formats.items, loaded.formats.count);
    format->engine = preset_unknown();
    for (size_t i = 0; i < presets.count; i++)
        if (text_equal(text_after(name, presets.items[i].name), ".ini"))
            format->engine = &presets.items[i];
    if (format->engine == preset_unknown() && !text_equal(name, "unknown.ini"))
        return FAIL(err, "%s: there is no suites/presets/%s", file->path, name);
    return ini_parse(&format->ini, file->path, file->text, err);
}

static void load(void) {
    if (loaded.formats.count)
        return;
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path && !loaded.failed; file++)
        if (text_after(file->path, FOLDER))
            loaded.failed = !add_file(file, &loaded.error);
    for (size_t i = 0; i < loaded.formats.count && !loaded.failed; i++)
        loaded.failed = !read_sections(&loaded.formats.items[i], &loaded.error);
}

LogFormats log_formats(void) {
    load();
    return loaded.formats;
}

LogPatterns log_patterns(void) {
    load();
    return loaded.patterns;
}

const LogFormat *log_format_of(const Preset *engine) {
    LogFormats formats = log_formats();
    const LogFormat *unknown = NULL;
    for (const LogFormat *format = formats.items; format < formats.items + formats.count; format++) {
        if (format->engine == engine)
            return format;
        if (format->engine == preset_unknown())
            unknown = format;
    }
    return unknown;
}

bool log_formats_check(Error *err) {
    load();
    return !loaded.failed || FAIL(err, "%s", loaded.error.message);
}
