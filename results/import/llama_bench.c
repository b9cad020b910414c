#include "results/import/llama_bench.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_banner.h"
#include "results/stats/basic/t_distribution.h"
#include "results/text/scan.h"

enum { DEFAULT_REPETITIONS = 5 };

/* Each default that a version has had stands between bars, so that a changed one stays in its series. */
static const struct {
    const char *name, *heading, *defaults;
} SETTINGS[] = {
    {"backends", "backend", ""},
    {"n_threads", "threads", ""},
    {"n_gpu_layers", "ngl", "|99|-1|"},
    {"n_cpu_moe", "ncmoe", "|0|"},
    {"n_batch", NULL, "|2048|"},
    {"n_ubatch", NULL, "|512|"},
    {"type_k", NULL, "|f16|"},
    {"type_v", NULL, "|f16|"},
    {"flash_attn", "fa", "|0|-1|auto|"},
    {"split_mode", "sm", "|layer|"},
    {"main_gpu", "mg", "|0|"},
    {"no_kv_offload", "nkvo", "|0|"},
    {"devices", "dev", "|auto|"},
    {"tensor_split", "ts", "|0.00|0,00|0|"},
    {"tensor_buft_overrides", "ot", "|none|"},
    {"use_mmap", "mmap", "|1|"},
    {"use_direct_io", "dio", "|0|"},
    {"embeddings", "embd", "|0|"},
    {"no_op_offload", "nopo", "|0|"},
    {"no_host", "noh", "|0|"},
    {"cpu_mask", NULL, "|0x0|"},
    {"cpu_strict", NULL, "|0|"},
    {"poll", NULL, "|50|"},
    {"is_pp_shared", NULL, "|0|"},
    {"is_tg_separate", NULL, "|0|"},
};

/* The starts of the members that are not settings. */
static const char *const OTHERS[] = {"build_",  "cpu_info",  "gpu_info", "model_",  "n_prompt", "n_gen",
                                     "n_depth", "test_time", "avg_",     "stddev_", "samples_"};

static void put_value(cJSON *object, const char *name, const char *value) {
    int64_t whole = 0;
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    if (text_to_integer(value, &whole))
        cJSON_AddNumberToObject(object, name, (double)whole);
    else
        json_add_text(object, name, value);
}

void bench_add_setting(SummaryResult *entry, const char *name, const char *value, bool asked) {
    if (strnlen(name, LONGEST_NAME + 1) > LONGEST_NAME)
        return;
    char *barred = xprintf("|%s|", value);
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++)
        if (text_same_name(name, SETTINGS[i].name) ||
            (SETTINGS[i].heading && text_same_name(name, SETTINGS[i].heading))) {
            name = SETTINGS[i].name;
            asked = *value && !strstr(SETTINGS[i].defaults, barred);
        }
    free(barred);
    put_value(entry->settings, name, value);
    if (asked)
        put_value(entry->params, name, value);
}

void bench_add_json_setting(SummaryResult *entry, const cJSON *member) {
    char *value = cJSON_IsBool(member) ? xstrdup(cJSON_IsTrue(member) ? "1" : "0") : json_to_text(member);
    bench_add_setting(entry, member->string, value, false);
    free(value);
}

void bench_set_rate(SummaryResult *entry, double mean, double deviation, size_t repetitions) {
    CaseDimensions shape = entry->shape;
    /* A test of both phases has one time for them, and so the rate of neither. */
    Metric metric = shape.tokens == 0          ? METRIC_PROMPT_TPS
                    : shape.prompt_tokens == 0 ? METRIC_GEN_TPS
                                               : METRIC_E2E_MS;
    if (!summary_result_set(entry, metric,
                            metric == METRIC_E2E_MS ? 1000 * (shape.prompt_tokens + shape.tokens) / mean
                                                    : mean))
        return;
    Estimate *figure = &entry->figures[metric];
    figure->samples = repetitions;
    double count = repetitions ? (double)repetitions : DEFAULT_REPETITIONS;
    /* That of positive rates cannot be larger. */
    if (deviation > 0 && deviation <= mean * count && count > 1) {
        double reach = exp(t_upper_quantile(0.025, count - 1) * deviation / mean / sqrt(count));
        figure->low = figure->value / reach;
        figure->high = figure->value * reach;
    }
}

/* NaN for what is there and is not a number. */
static double number_of(const cJSON *test, const char *key, double fallback) {
    const char *text = json_text(test, key);
    double number = json_number(test, key, fallback);
    return !text || text_to_real(text, &number) || scan_whole(text, "#", &number) ? number : NAN;
}

static void describe(SummaryTable *summary, SummaryResult *entry, const cJSON *test) {
    const char *cpu = json_text(test, "cpu_info"), *gpu = json_text(test, "gpu_info");
    char *hardware =
        xprintf("%s%s%s", cpu ? cpu : "", cpu && *cpu && gpu && *gpu ? "; " : "", gpu ? gpu : "");
    summary_result_set_text(&entry->hardware, hardware);
    free(hardware);
    summary_result_set_text(&entry->model, json_text(test, "model_type"));
    summary_result_set_text(&entry->model, json_text(test, "model_filename"));
    banner_set_build(entry, number_of(test, "build_number", 0), json_text(test, "build_commit"));
    importer_set_date(summary, entry, json_text(test, "test_time"));
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, test) {
        bool setting = true;
        for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
            setting &= !text_after(member->string, OTHERS[i]);
        if (setting)
            bench_add_json_setting(entry, member);
    }
}

void bench_add_test(SummaryTable *summary, const cJSON *test, size_t at) {
    CaseDimensions shape = {.prompt_tokens = number_of(test, "n_prompt", NAN),
                            .tokens = number_of(test, "n_gen", NAN),
                            .depth = number_of(test, "n_depth", 0)};
    if (!importer_is_count(shape.prompt_tokens) || !importer_is_count(shape.tokens) ||
        !importer_is_count(shape.depth) || shape.prompt_tokens + shape.tokens == 0 ||
        !(json_get(test, "avg_ts") || json_get(test, "avg_ns")))
        return;
    if (cJSON_GetArraySize(test) > MOST_MEMBERS)
        importer_refuse(summary, xprintf("a test has more than %d columns", MOST_MEMBERS));
    if (importer_is_refused(summary))
        return;
    SummaryResult *entry = importer_add(summary, "llama-bench", at);
    summary_result_set_dimensions(entry, shape);
    describe(summary, entry, test);
    bench_set_rate(entry, number_of(test, "avg_ns", 1) > 0 ? number_of(test, "avg_ts", NAN) : NAN,
                   number_of(test, "stddev_ts", NAN),
                   (size_t)cJSON_GetArraySize(json_get(test, "samples_ns")));
}

static void mark_sweep(SummaryResult *entries, size_t count, const char *name) {
    const cJSON *first = NULL;
    bool varies = false;
    for (const SummaryResult *entry = entries; entry < entries + count; entry++) {
        const cJSON *value = json_get(entry->params, name) ? NULL : json_get(entry->settings, name);
        first = first ? first : value;
        varies |= value && !cJSON_Compare(first, value, true);
    }
    for (SummaryResult *entry = entries; varies && entry < entries + count; entry++)
        if (json_get(entry->settings, name) && !json_get(entry->params, name))
            json_add_copy(entry->params, name, json_get(entry->settings, name));
}

void bench_mark_sweeps(SummaryTable *summary) {
    for (size_t from = 0, to = 0; from < summary->count; from = to) {
        SummaryResult *first = &summary->entries[from];
        for (const SummaryResult *each = first;
             to < summary->count && each->form == first->form && text_equal(each->version, first->version) &&
             text_equal(each->model, first->model) && text_equal(each->hardware, first->hardware);
             each++)
            to++;
        const cJSON *setting = NULL;
        cJSON_ArrayForEach(setting, first->settings) {
            mark_sweep(first, to - from, setting->string);
        }
    }
}
