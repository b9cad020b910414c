/* Each benchmark of GuideLLM's JSON report. Before 0.4, its members had other places. */
#include <math.h>

#include "common/util/text.h"
#include "results/import/importer.h"

/* Its inter-token latency is each request's mean gap, and so says nothing of single gaps. */
static const JsonFigure FIGURES[] = {
    {"output_tokens_per_second.successful.mean", 1, METRIC_TOTAL_TPS, false},
    {"inter_token_latency_ms.successful.median", 1000, METRIC_GEN_TPS, true},
    {"time_to_first_token_ms.successful.median", 1, METRIC_TTFT_MS, false},
    {"time_to_first_token_ms.successful.percentiles.p90", 1, METRIC_TTFT_P90_MS, false},
    {"time_to_first_token_ms.successful.percentiles.p99", 1, METRIC_TTFT_P99_MS, false},
    {"request_latency.successful.median", 1000, METRIC_E2E_MS, false},
    {0},
};

static const cJSON *find_either(const cJSON *benchmark, const char *path, const char *older_path) {
    const cJSON *item = json_find(benchmark, path);
    return item ? item : json_find(benchmark, older_path);
}

static void read_object(SummaryTable *summary, const FoundObject *found) {
    const cJSON *benchmark = found->object, *metrics = json_get(benchmark, "metrics");
    if (!json_find(metrics, "time_to_first_token_ms.successful"))
        return;
    const cJSON *strategy = find_either(benchmark, "config.strategy", "args.strategy");
    const cJSON *totals = find_either(benchmark, "metrics.request_totals", "request_totals");
    CaseDimensions shape = {.prompt_tokens =
                                round(importer_number(metrics, "prompt_token_count.successful.mean")),
                            .tokens = round(importer_number(metrics, "output_token_count.successful.mean")),
                            .rate = fmax(importer_number(strategy, "rate"), 0)};
    const char *type = json_text(strategy, "type_");
    if (shape.rate == 0 && !text_equal(type, "synchronous"))
        shape.concurrency = importer_number(
            strategy, importer_number(strategy, "streams") > 0 ? "streams" : "max_concurrency");
    SummaryResult *entry = importer_add(summary, "guidellm", found->at);
    summary_result_set_dimensions(entry, shape);
    if (type)
        json_add_text(entry->params, "strategy", type);
    importer_set_figures(entry, metrics, FIGURES);
    /* Incomplete requests are those that its own time limit cut off. */
    double failed = importer_number(totals, "errored");
    summary_result_set_failures(entry, failed, failed + importer_number(totals, "successful"));
    summary_result_set_text(&entry->model, cJSON_GetStringValue(find_either(benchmark, "config.backend.model",
                                                                            "worker.backend_model")));
    importer_set_time(entry, importer_number(benchmark, "start_time"));
}

const Importer GUIDELLM = {"GuideLLM's JSON", .read_object = read_object};
