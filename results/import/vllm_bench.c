/* Imports the JSON that `vllm bench serve --save-result` writes. Its forerunner, benchmark_serving.py, wrote
 * the same. */
#include <math.h>

#include "results/import/importer.h"

static const JsonFigure FIGURES[] = {
    {"output_throughput", 1, METRIC_TOTAL_TPS, false},
    {"median_tpot_ms", 1000, METRIC_GEN_TPS, true},
    {"median_ttft_ms", 1, METRIC_TTFT_MS, false},
    {"p90_ttft_ms", 1, METRIC_TTFT_P90_MS, false},
    {"p99_ttft_ms", 1, METRIC_TTFT_P99_MS, false},
    {"median_itl_ms", 1, METRIC_ITL_P50_MS, false},
    {"p99_itl_ms", 1, METRIC_ITL_P99_MS, false},
    {"median_e2el_ms", 1, METRIC_E2E_MS, false},
    {0},
};

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *report = found->object;
    if (!json_get(report, "output_throughput") || !json_get(report, "completed"))
        return;
    double completed = importer_number(report, "completed");
    double requests = json_get(report, "num_prompts") ? importer_number(report, "num_prompts")
                                                      : completed + importer_number(report, "failed");
    double limit = importer_number(report, "max_concurrency");
    CaseDimensions dimensions = {.prompt_tokens =
                                     round(importer_number(report, "total_input_tokens") / completed),
                                 .tokens = round(importer_number(report, "total_output_tokens") / completed),
                                 .rate = fmax(importer_number(report, "request_rate"), 0)};
    SummaryResult *result = importer_add(summary, "vllm-bench", found->at);
    /* With the rate "inf", all requests are sent at once. */
    if (dimensions.rate == 0)
        dimensions.concurrency = limit > 0 ? limit : requests;
    else if (limit > 0)
        cJSON_AddNumberToObject(result->params, "max_concurrency", limit);
    summary_result_set_dimensions(result, dimensions);
    importer_set_figures(result, report, FIGURES);
    summary_result_set_failures(result, requests - completed, requests);
    summary_result_set_text(&result->model, json_text(report, "model_id"));
    importer_set_date(summary, result, json_text(report, "date"));
}

const Importer VLLM_BENCH = {"vllm bench serve's JSON", .read_object = read_object};
