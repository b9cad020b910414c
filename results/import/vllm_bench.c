/* The JSON that `vllm bench serve --save-result` writes, as benchmark_serving.py did before it. */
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
    const cJSON *result = found->object;
    if (!json_get(result, "output_throughput") || !json_get(result, "completed"))
        return;
    double completed = importer_number(result, "completed");
    double requests = json_get(result, "num_prompts") ? importer_number(result, "num_prompts")
                                                      : completed + importer_number(result, "failed");
    double limit = importer_number(result, "max_concurrency");
    CaseDimensions shape = {.prompt_tokens = round(importer_number(result, "total_input_tokens") / completed),
                            .tokens = round(importer_number(result, "total_output_tokens") / completed),
                            .rate = fmax(importer_number(result, "request_rate"), 0)};
    SummaryResult *entry = importer_add(summary, "vllm-bench", found->at);
    /* With the rate "inf", all requests are sent at once. */
    if (shape.rate == 0)
        shape.concurrency = limit > 0 ? limit : requests;
    else if (limit > 0)
        cJSON_AddNumberToObject(entry->params, "max_concurrency", limit);
    summary_result_set_dimensions(entry, shape);
    importer_set_figures(entry, result, FIGURES);
    summary_result_set_failures(entry, requests - completed, requests);
    summary_result_set_text(&entry->model, json_text(result, "model_id"));
    importer_set_date(summary, entry, json_text(result, "date"));
}

const Importer VLLM_BENCH = {"vllm bench serve's JSON", .read_object = read_object};
