/* Imports the JSON of `vllm bench serve --save-result`, of its forerunner benchmark_serving.py, and of
 * SGLang's bench_serving. */
#include "results/import/serving_bench.h"

#include <math.h>

#include "common/util/text.h"

static const JsonFigure FIGURES[] = {
    {"output_throughput", 1, METRIC_TOTAL_TPS, false},  {"median_tpot_ms", 1000, METRIC_GEN_TPS, true},
    {"median_ttft_ms", 1, METRIC_TTFT_MS, false},       {"p90_ttft_ms", 1, METRIC_TTFT_P90_MS, false},
    {"p99_ttft_ms", 1, METRIC_TTFT_P99_MS, false},      {"median_itl_ms", 1, METRIC_ITL_P50_MS, false},
    {"p99_itl_ms", 1, METRIC_ITL_P99_MS, false},        {"median_e2el_ms", 1, METRIC_E2E_MS, false},
    {"median_e2e_latency_ms", 1, METRIC_E2E_MS, false}, {0},
};

/* Both programs have a member "backend", and either can drive the other's server. */
static bool is_sglang(const cJSON *report) {
    return json_get(report, "total_output_tokens_retokenized") || json_get(report, "median_e2e_latency_ms");
}

/* NaN if the report does not tell. */
static double mean_tokens(const cJSON *report, const char *total_key) {
    return importer_round_count(importer_number(report, total_key) / importer_number(report, "completed"));
}

void serving_bench_add_report(SummaryTable *summary, const cJSON *report, size_t at) {
    double completed = importer_number(report, "completed");
    double requests = json_get(report, "num_prompts") ? importer_number(report, "num_prompts")
                                                      : completed + importer_number(report, "failed");
    double limit = importer_number(report, "max_concurrency");
    CaseDimensions dimensions = {.prompt_tokens = mean_tokens(report, "total_input_tokens"),
                                 .tokens = mean_tokens(report, "total_output_tokens"),
                                 .rate = fmax(importer_number(report, "request_rate"), 0)};
    SummaryResult *result = importer_add(summary, is_sglang(report) ? "sglang-bench" : "vllm-bench", at);
    if (dimensions.rate > 0 && limit > 0)
        cJSON_AddNumberToObject(result->params, "max_concurrency", limit);
    else if (limit > 0)
        dimensions.concurrency = limit;
    /* With the rate "inf", all requests are sent at once. */
    else if (dimensions.rate == 0 && json_get(report, "request_rate"))
        dimensions.concurrency = fmax(isnan(requests) ? completed : requests, 0);
    const char *backend = json_text(report, "backend");
    if (is_sglang(report) && backend && !text_after(backend, "sglang"))
        json_add_text(result->params, "backend", backend);
    summary_result_set_dimensions(result, dimensions);
    importer_set_figures(result, report, FIGURES);
    summary_result_set_failures(result, requests - completed, requests);
    summary_result_set_text(&result->model, json_find_text(report, "server_info.model_path"));
    summary_result_set_text(&result->model, json_text(report, "model_id"));
    summary_result_set_text(&result->version, json_find_text(report, "server_info.version"));
    importer_set_date(summary, result, json_text(report, "date"));
}

static bool is_report(const cJSON *object) {
    return json_get(object, "output_throughput") && json_get(object, "completed");
}

static void read_vllm(SummaryTable *summary, const FoundObject *found) {
    if (is_report(found->object) && !is_sglang(found->object))
        serving_bench_add_report(summary, found->object, found->at);
}

static void read_sglang(SummaryTable *summary, const FoundObject *found) {
    if (is_report(found->object) && is_sglang(found->object))
        serving_bench_add_report(summary, found->object, found->at);
}

const Importer VLLM_BENCH = {"vllm bench serve's JSON", .read_object = read_vllm};
const Importer SGLANG_BENCH = {"SGLang's benchmark JSON", .read_object = read_sglang};
