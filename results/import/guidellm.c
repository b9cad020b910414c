/* Imports each benchmark in GuideLLM's JSON report. */
#include <math.h>

#include "common/util/text.h"
#include "results/import/importer.h"

/* GuideLLM's inter-token latency is the mean gap of each request. That gives a generation rate, but no
 * percentiles of single gaps. */
static const JsonFigure FIGURES[] = {
    {"output_tokens_per_second.successful.mean", 1, METRIC_TOTAL_TPS, false},
    {"inter_token_latency_ms.successful.median", 1000, METRIC_GEN_TPS, true},
    {"time_to_first_token_ms.successful.median", 1, METRIC_TTFT_MS, false},
    {"time_to_first_token_ms.successful.percentiles.p90", 1, METRIC_TTFT_P90_MS, false},
    {"time_to_first_token_ms.successful.percentiles.p99", 1, METRIC_TTFT_P99_MS, false},
    {"request_latency.successful.median", 1000, METRIC_E2E_MS, false},
    {0},
};

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *benchmark = found->object, *metrics = json_get(benchmark, "metrics");
    const cJSON *strategy = json_find(benchmark, "config.strategy");
    if (!strategy || !json_find(metrics, "time_to_first_token_ms.successful"))
        return;
    const cJSON *totals = json_get(metrics, "request_totals");
    CaseDimensions dimensions = {
        .prompt_tokens = round(importer_number(metrics, "prompt_token_count.successful.mean")),
        .tokens = round(importer_number(metrics, "output_token_count.successful.mean")),
        .rate = fmax(importer_number(strategy, "rate"), 0)};
    const char *type = json_text(strategy, "type_");
    if (dimensions.rate == 0 && !text_equal(type, "synchronous"))
        dimensions.concurrency = importer_number(
            strategy, importer_number(strategy, "streams") > 0 ? "streams" : "max_concurrency");
    SummaryResult *result = importer_add(summary, "guidellm", found->at);
    summary_result_set_dimensions(result, dimensions);
    if (type)
        json_add_text(result->params, "strategy", type);
    importer_set_figures(result, metrics, FIGURES);
    /* Incomplete requests do not count as failed, because GuideLLM's own time limit cut them off. */
    double failed = importer_number(totals, "errored");
    summary_result_set_failures(result, failed, failed + importer_number(totals, "successful"));
    summary_result_set_text(&result->model, json_find_text(benchmark, "config.backend.model"));
    importer_set_time(result, importer_number(benchmark, "start_time"));
}

const Importer GUIDELLM = {"GuideLLM's JSON", .read_object = read_object};
