/* Imports the summary of llmperf's token_benchmark_ray.py: its JSON file, and what it prints.
 *
 *     ttft_s
 *         p25 = 0.25
 *         p50 = 0.3
 */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/importer.h"
#include "results/text/decimal.h"

/* llmperf's inter-token latency includes the wait for the first token, so it gives no generation rate. */
static const JsonFigure FIGURES[] = {
    {"results_ttft_s_quantiles_p50", 1000, METRIC_TTFT_MS, false},
    {"results_ttft_s_quantiles_p90", 1000, METRIC_TTFT_P90_MS, false},
    {"results_ttft_s_quantiles_p99", 1000, METRIC_TTFT_P99_MS, false},
    {"results_end_to_end_latency_s_quantiles_p50", 1000, METRIC_E2E_MS, false},
    {"results_mean_output_throughput_token_per_s", 1, METRIC_TOTAL_TPS, false},
    {0},
};

static double count_at(const cJSON *report, const char *key) {
    return importer_round_count(importer_number(report, key));
}

/* Returns NULL if the object is not llmperf's. */
static SummaryResult *add_report(SummaryTable *summary, const cJSON *report, size_t at) {
    const JsonFigure *figure = FIGURES;
    while (figure->path && !json_get(report, figure->path))
        figure++;
    if (!figure->path)
        return NULL;
    SummaryResult *result = importer_add(summary, "llmperf", at);
    summary_result_set_dimensions(
        result, (CaseDimensions){.prompt_tokens = count_at(report, "results_number_input_tokens_mean"),
                                 .tokens = count_at(report, "results_number_output_tokens_mean"),
                                 .concurrency = fmax(count_at(report, "num_concurrent_requests"), 0)});
    importer_set_figures(result, report, FIGURES);
    double failed = importer_number(report, "results_number_errors");
    summary_result_set_failures(result, failed,
                                failed + importer_number(report, "results_num_completed_requests"));
    summary_result_set_text(&result->model, json_text(report, "model"));
    importer_set_time(result, importer_number(report, "timestamp"));
    return result;
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    add_report(summary, found->object, found->at);
}

/* The numbers have any count of digits, so only the text after one shows that it is whole. */
#define WHOLE_NUMBER "\\s*+" PRINTED_REAL "(?!e-)(?=\\s*+\\S)"

/* Adds the statistics of the section that starts at offset `at`. A section ends with its mean. */
static void read_section(cJSON *report, const char *name, const char *text, size_t length, size_t at) {
    static Regex statistic = {.pattern = "(?s:.{0,100}?)(p\\d\\d|mean)\\s*+=" WHOLE_NUMBER};
    bool is_last = false;
    for (RegexMatch match; !is_last && regex_match_at(&statistic, text, length, at, &match); at = match.end) {
        is_last = *match.groups[1].start == 'm';
        char *key = xprintf("results_%s_%s%.*s", name, is_last ? "" : "quantiles_",
                            (int)match.groups[1].length, match.groups[1].start);
        is_last |= json_get(report, key) != NULL;
        cJSON_AddNumberToObject(report, key, printed_number(&match, 2));
        free(key);
    }
}

/* Returns the member that shows that the report has the printed section or total. */
static char *key_of(const RegexMatch *match) {
    static const char *const TOTALS[] = {"number_errors", "mean_output_throughput_token_per_s",
                                         "num_completed_requests"};
    for (size_t i = 0; i < COUNT_OF(TOTALS); i++)
        if (match->groups[2 + i].start)
            return xprintf("results_%s", TOTALS[i]);
    return regex_group_copy(match, 1);
}

static void end_report(SummaryTable *summary, cJSON *report, const char *text, size_t from, size_t at) {
    static Regex model = {.pattern = "token\\s++benchmark\\s++for\\s++(\\S{1,300}+)\\s++queried"};
    SummaryResult *result = add_report(summary, report, at);
    if (result)
        importer_set_from_last(&result->model, &model, text, from, at);
    cJSON_Delete(report);
}

static void read_text(SummaryTable *summary, const char *text) {
    /* clang-format off */
    static Regex part = {.pattern =
        "(ttft_s|end_to_end_latency_s|number_(?:input|output)_tokens)(?=[^_\"](?s:.{0,100}?)p\\d\\d\\s*+=)"
        "|Number\\s++Of\\s++Errored\\s++Requests:" WHOLE_NUMBER
        "|Overall\\s++Output\\s++Throughput:" WHOLE_NUMBER
        "|Number\\s++Of\\s++Completed\\s++Requests:" WHOLE_NUMBER};
    /* clang-format on */
    size_t length = strlen(text), previous_at = 0, at = 0;
    cJSON *report = NULL;
    RegexMatch match;
    for (size_t from = 0; regex_find(&part, text, length, from, &match); from = match.end) {
        char *key = key_of(&match), *section = regex_group_copy(&match, 1);
        /* The first token's section is the first that is read, so it starts a report, as any repeat does. */
        if (!report || json_get(report, key) || text_equal(section, "ttft_s")) {
            end_report(summary, report, text, previous_at, at);
            report = cJSON_CreateObject();
            previous_at = at;
            at = match.start;
        }
        /* fmax gives the one of the three totals that matched. */
        cJSON_AddNumberToObject(
            report, key,
            fmax(printed_number(&match, 2), fmax(printed_number(&match, 3), printed_number(&match, 4))));
        if (section)
            read_section(report, section, text, length, match.end);
        free(section);
        free(key);
    }
    end_report(summary, report, text, previous_at, at);
}

const Importer LLMPERF = {"llmperf", .read_text = read_text, .read_object = read_object};
