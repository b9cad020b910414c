#include "common/record/metric.h"

#include "common/base/text.h"

const MetricInfo METRICS[METRIC_COUNT] = {
    [METRIC_PROMPT_TPS] = {"prompt_tps", "tok/s", "prompt tok/s", HIGHER_IS_BETTER, "ms"},
    [METRIC_GEN_TPS] = {"gen_tps", "tok/s", "generation tok/s", HIGHER_IS_BETTER, "ms/token"},
    [METRIC_TTFT_MS] = {"ttft_ms", "ms", "first token ms", LOWER_IS_BETTER, "ms"},
    [METRIC_E2E_MS] = {"e2e_ms", "ms", "request ms", LOWER_IS_BETTER, "ms"},
    [METRIC_ITL_P50_MS] = {"itl_p50_ms", "ms", "gap p50 ms", LOWER_IS_BETTER, "ms"},
    [METRIC_ITL_P99_MS] = {"itl_p99_ms", "ms", "gap p99 ms", LOWER_IS_BETTER, "ms"},
    [METRIC_LOAD_MS] = {"load_ms", "ms", "load ms", LOWER_IS_BETTER, "ms"},
    [METRIC_RSS_MB] = {"rss_mb", "MB", "memory MB", LOWER_IS_BETTER, "MB"},
    [METRIC_CPU_UTIL_PCT] = {"cpu_util_pct", "%", "CPU %", NEITHER_IS_BETTER, "%"},
    [METRIC_TOTAL_TPS] = {"total_tps", "tok/s", "total tok/s", HIGHER_IS_BETTER, "ms/token"},
    [METRIC_TTFT_P90_MS] = {"ttft_p90_ms", "ms", "first token p90", LOWER_IS_BETTER, "ms"},
    [METRIC_TTFT_P99_MS] = {"ttft_p99_ms", "ms", "first token p99", LOWER_IS_BETTER, "ms"},
    [METRIC_FAILED_PCT] = {"failed_pct", "%", "failed %", LOWER_IS_BETTER, "ms"},
    [METRIC_WITHIN_GOAL_PCT] = {"within_goal_pct", "%", "within goal %", NEITHER_IS_BETTER, "%"},
};

bool metric_parse(const char *name, Metric *metric, Error *err) {
    for (*metric = 0; *metric < METRIC_COUNT; ++*metric)
        if (text_same_name(name, METRICS[*metric].name))
            return true;
    Strings known = {0};
    for (Metric each = 0; each < METRIC_COUNT; each++)
        strings_add(&known, METRICS[each].name);
    text_unknown(err, "metric", name, &known);
    return false;
}

bool metric_parse_comparable(const char *name, Metric *metric, Error *err) {
    return metric_parse(name, metric, err) &&
           (METRICS[*metric].direction || FAIL(err, "%s cannot be compared: it is not a cost", name));
}
