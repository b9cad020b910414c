#include "results/import/llama_bench.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_banner.h"
#include "results/stats/basic/t_distribution.h"
#include "results/text/decimal.h"

enum { DEFAULT_REPETITIONS = 5, LONGEST_SETTINGS_LINE = 512 };

/* The known settings, with their JSON name and their Markdown heading. `defaults` lists, between bars, every
 * default that any version has had, so that a change of default does not start a new series. */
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
    {"load_mode", "lm", "|mmap|auto|"},
    {"lazy_mode", "lzm", "|auto|"},
    {"fit_target", "fitt", "|0|"},
    {"fit_min_ctx", "fitc", "|0|4096|"},
    {"embeddings", "embd", "|0|"},
    {"no_op_offload", "nopo", "|0|"},
    {"no_host", "noh", "|0|"},
    {"cpu_mask", NULL, "|0x0|"},
    {"cpu_strict", NULL, "|0|"},
    {"poll", NULL, "|50|"},
    {"is_pp_shared", NULL, "|0|"},
    {"is_tg_separate", NULL, "|0|"},
};

/* A member whose name starts with one of these is not a setting. */
static const char *const NON_SETTING_PREFIXES[] = {"build_",   "cpu_info", "gpu_info", "model_",
                                                   "n_prompt", "n_gen",    "n_depth",  "test_time",
                                                   "avg_",     "stddev_",  "samples_"};

static void put_value(cJSON *object, const char *name, const char *value) {
    int64_t whole = 0;
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    if (text_to_integer(value, &whole))
        cJSON_AddNumberToObject(object, name, (double)whole);
    else
        json_add_text(object, name, value);
}

static bool is_among(const char *between_bars, const char *value) {
    size_t length = strlen(value);
    for (const char *bar = strchr(between_bars, '|'); bar; bar = strchr(bar + 1, '|'))
        if (strncmp(bar + 1, value, length) == 0 && bar[length + 1] == '|')
            return true;
    return false;
}

void llama_bench_add_setting(SummaryResult *result, const char *name, const char *value, bool is_parameter) {
    if (strnlen(name, LONGEST_NAME + 1) > LONGEST_NAME)
        return;
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++)
        if (text_same_name(name, SETTINGS[i].name) ||
            (SETTINGS[i].heading && text_same_name(name, SETTINGS[i].heading))) {
            name = SETTINGS[i].name;
            is_parameter = *value && !is_among(SETTINGS[i].defaults, value);
            break;
        }
    put_value(result->settings, name, value);
    if (is_parameter)
        put_value(result->params, name, value);
}

static void add_json_setting(SummaryResult *result, const cJSON *member) {
    if (cJSON_IsNull(member))
        return;
    if (cJSON_IsBool(member)) {
        llama_bench_add_setting(result, member->string, cJSON_IsTrue(member) ? "1" : "0", false);
        return;
    }
    /* Most settings are small whole numbers. cJSON prints each as a real number, and reads it back. */
    if (cJSON_IsNumber(member) && member->valuedouble == member->valueint) {
        char whole[sizeof "-2147483648"];
        snprintf(whole, sizeof whole, "%d", member->valueint);
        llama_bench_add_setting(result, member->string, whole, false);
        return;
    }
    char *value = json_to_text(member);
    llama_bench_add_setting(result, member->string, value, false);
    free(value);
}

void llama_bench_add_settings_before(SummaryResult *result, const cJSON *object, const char *key) {
    for (const cJSON *member = object->child; member && !text_equal(member->string, key);
         member = member->next)
        add_json_setting(result, member);
}

void llama_bench_add_settings_line(SummaryResult *result, const char *line) {
    static Regex setting = {.pattern = "(?:, ?)?([a-z_]++) ?= ?(-?\\d++)"};
    size_t length = strnlen(line, LONGEST_SETTINGS_LINE);
    RegexMatch match;
    for (size_t at = 0; regex_match_at(&setting, line, length, at, &match); at = match.end) {
        char *name = regex_group_copy(&match, 1), *value = regex_group_copy(&match, 2);
        llama_bench_add_setting(result, name, value, false);
        free(value);
        free(name);
    }
}

static double count_or_zero(const RegexMatch *match, size_t group) {
    return match->groups[group].start ? printed_number(match, group) : 0;
}

bool llama_bench_read_test(const char *cell, CaseDimensions *dimensions) {
    static Regex test = {.pattern = "(?i)^(?:pp ?" PRINTED_COUNT ")?(?:(?(1) ?\\+ ?)tg ?" PRINTED_COUNT
                                    ")?(?: ?@ ?d ?" PRINTED_COUNT ")?$"};
    RegexMatch match;
    if (!regex_search(&test, cell, &match))
        return false;
    *dimensions = (CaseDimensions){.prompt_tokens = count_or_zero(&match, 1),
                                   .tokens = count_or_zero(&match, 2),
                                   .depth = count_or_zero(&match, 3)};
    return dimensions->prompt_tokens + dimensions->tokens > 0;
}

bool llama_bench_read_rate(const char *cell, double *mean, double *deviation) {
    static Regex rate = {.pattern = "^" PRINTED_REAL "( ?±)?(?:\\D*+" PRINTED_REAL ")?"};
    enum { MEAN = 1, PLUS_MINUS, DEVIATION };
    RegexMatch match;
    if (!regex_search(&rate, cell, &match))
        return false;
    *mean = printed_number(&match, MEAN);
    *deviation = printed_has_two_decimals(match.groups[DEVIATION]) ? printed_number(&match, DEVIATION) : NAN;
    return isnan(*mean) || printed_has_two_decimals(match.groups[MEAN]) || match.groups[PLUS_MINUS].start;
}

void llama_bench_set_rate(SummaryResult *result, double mean, double deviation, size_t repetitions) {
    CaseDimensions dimensions = result->shape;
    Metric metric = dimensions.tokens == 0 ? METRIC_PROMPT_TPS : METRIC_GEN_TPS;
    double value = mean;
    /* A test of both phases has one time for the two, so it gives the rate of neither. */
    if (dimensions.prompt_tokens != 0 && dimensions.tokens != 0) {
        metric = METRIC_E2E_MS;
        value = 1000 * (dimensions.prompt_tokens + dimensions.tokens) / mean;
    }
    if (!summary_result_set(result, metric, value))
        return;
    Estimate *figure = &result->figures[metric];
    figure->samples = repetitions;
    double count = repetitions ? (double)repetitions : DEFAULT_REPETITIONS;
    /* Positive rates cannot have a deviation above their sum, so a larger one is damage. */
    if (deviation > 0 && deviation <= mean * count && count > 1) {
        double factor = exp(t_upper_quantile(0.025, count - 1) * deviation / mean / sqrt(count));
        figure->low = figure->value / factor;
        figure->high = figure->value * factor;
    }
}

/* The member as a number, even if it is a string. A string that is no number gives NaN, and a missing member
 * gives `fallback`. */
static double number_of(const cJSON *test, const char *key, double fallback) {
    const char *text = json_text(test, key);
    if (!text)
        return json_number(test, key, fallback);
    double number = 0;
    return text_to_real(text, &number) || printed_number_read(text, &number) ? number : NAN;
}

static bool is_setting(const char *name) {
    for (size_t i = 0; i < COUNT_OF(NON_SETTING_PREFIXES); i++)
        if (text_after(name, NON_SETTING_PREFIXES[i]))
            return false;
    return true;
}

void llama_bench_set_hardware(SummaryResult *result, const char *cpu, const char *gpu) {
    if (cpu && *cpu && gpu && *gpu) {
        char *both = xprintf("%s; %s", cpu, gpu);
        summary_result_set_text(&result->hardware, both);
        free(both);
    } else {
        summary_result_set_text(&result->hardware, cpu && *cpu ? cpu : gpu);
    }
}

static void describe(SummaryTable *summary, SummaryResult *result, const cJSON *test) {
    llama_bench_set_hardware(result, json_text(test, "cpu_info"), json_text(test, "gpu_info"));
    /* The file's name replaces the model's type if both are there. */
    summary_result_set_text(&result->model, json_text(test, "model_type"));
    summary_result_set_text(&result->model, json_text(test, "model_filename"));
    llama_banner_set_build(result, number_of(test, "build_number", 0), json_text(test, "build_commit"));
    importer_set_date(summary, result, json_text(test, "test_time"));
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, test) {
        if (is_setting(member->string))
            add_json_setting(result, member);
    }
}

void llama_bench_add_test(SummaryTable *summary, const cJSON *test, size_t at) {
    CaseDimensions dimensions = {.prompt_tokens = number_of(test, "n_prompt", NAN),
                                 .tokens = number_of(test, "n_gen", NAN),
                                 .depth = number_of(test, "n_depth", 0)};
    if (!importer_is_count(dimensions.prompt_tokens) || !importer_is_count(dimensions.tokens) ||
        !importer_is_count(dimensions.depth) || dimensions.prompt_tokens + dimensions.tokens == 0 ||
        !(json_get(test, "avg_ts") || json_get(test, "avg_ns")))
        return;
    if (cJSON_GetArraySize(test) > MOST_MEMBERS)
        importer_refuse(summary, xprintf("a test has more than %d columns", MOST_MEMBERS));
    if (importer_is_refused(summary))
        return;
    SummaryResult *result = importer_add(summary, "llama-bench", at);
    summary_result_set_dimensions(result, dimensions);
    describe(summary, result, test);
    llama_bench_set_rate(result, number_of(test, "avg_ns", 1) > 0 ? number_of(test, "avg_ts", NAN) : NAN,
                         number_of(test, "stddev_ts", NAN),
                         (size_t)cJSON_GetArraySize(json_get(test, "samples_ns")));
}

static void add_parameter_if_swept(SummaryResult *results, size_t count, const char *name) {
    const cJSON *first = NULL;
    bool varies = false;
    for (const SummaryResult *result = results; result < results + count; result++) {
        const cJSON *value = json_get(result->params, name) ? NULL : json_get(result->settings, name);
        if (!first)
            first = value;
        else if (value && !cJSON_Compare(first, value, true))
            varies = true;
    }
    for (SummaryResult *result = results; varies && result < results + count; result++)
        if (json_get(result->settings, name) && !json_get(result->params, name))
            json_add_copy(result->params, name, json_get(result->settings, name));
}

static bool may_be_one_sweep(const SummaryResult *a, const SummaryResult *b) {
    return a->form == b->form && text_equal(a->version, b->version) && text_equal(a->model, b->model) &&
           text_equal(a->hardware, b->hardware);
}

void llama_bench_add_swept_parameters(SummaryResult *results, size_t count) {
    for (size_t from = 0, to = 0; from < count; from = to) {
        SummaryResult *first = &results[from];
        while (to < count && may_be_one_sweep(first, &results[to]))
            to++;
        const cJSON *setting = NULL;
        cJSON_ArrayForEach(setting, first->settings) {
            add_parameter_if_swept(first, to - from, setting->string);
        }
    }
}
