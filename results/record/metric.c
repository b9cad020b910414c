#include "results/record/metric.h"

#include "common/util/choice.h"

const MetricInfo METRICS[METRIC_COUNT] = {
    [METRIC_PROMPT_TPS] = {"prompt_tps", "tok/s", "prompt tok/s", HIGHER_IS_BETTER, "ms", NULL},
    [METRIC_GEN_TPS] = {"gen_tps", "tok/s", "generation tok/s", HIGHER_IS_BETTER, "ms/token", NULL},
    [METRIC_TTFT_MS] = {"ttft_ms", "ms", "first token ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_E2E_MS] = {"e2e_ms", "ms", "request ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_ITL_P50_MS] = {"itl_p50_ms", "ms", "gap p50 ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_ITL_P99_MS] = {"itl_p99_ms", "ms", "gap p99 ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_LOAD_MS] = {"load_ms", "ms", "load ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_RSS_MB] = {"rss_mb", "MB", "memory MB", LOWER_IS_BETTER, "MB", "memory"},
    [METRIC_CPU_UTIL_PCT] = {"cpu_util_pct", "%", "CPU %", NEITHER_IS_BETTER, "%", NULL},
    [METRIC_TOTAL_TPS] = {"total_tps", "tok/s", "total tok/s", HIGHER_IS_BETTER, "ms/token", NULL},
    [METRIC_TTFT_P90_MS] = {"ttft_p90_ms", "ms", "first token p90", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_TTFT_P99_MS] = {"ttft_p99_ms", "ms", "first token p99", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_FAILED_PCT] = {"failed_pct", "%", "failed %", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_WITHIN_GOAL_PCT] = {"within_goal_pct", "%", "within goal %", NEITHER_IS_BETTER, "%", NULL},
    [METRIC_GPU_UTIL_PCT] = {"gpu_util_pct", "%", "GPU %", HIGHER_IS_BETTER, "ms per busy ms", NULL},
    [METRIC_VRAM_MB] = {"vram_mb", "MB", "GPU memory MB", LOWER_IS_BETTER, "MB", "GPU memory"},
    [METRIC_GPU_POWER_W] = {"gpu_power_w", "W", "GPU power W", LOWER_IS_BETTER, "W", "power"},
    [METRIC_TOKENS_PER_JOULE] = {"tokens_per_joule", "tok/J", "tok/J", HIGHER_IS_BETTER, "mJ/token",
                                 "energy"},
    [METRIC_FIRST_REQUEST_MS] = {"first_request_ms", "ms", "first request ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_TTFT_STALL_MS] = {"ttft_stall_ms", "ms", "early stall ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_ITL_STALL_MS] = {"itl_stall_ms", "ms", "stream stall ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_E2E_MEAN_MS] = {"e2e_mean_ms", "ms", "mean request ms", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_AGE_RATIO] = {"age_ratio", "x", "late to early", LOWER_IS_BETTER, "ms", NULL},
    [METRIC_RSS_GROWTH_MB] = {"rss_growth_mb", "MB", "memory growth MB", LOWER_IS_BETTER, "MB", "memory"},
    [METRIC_BROKEN_PCT] = {"broken_pct", "%", "broken %", LOWER_IS_BETTER, "share of replies", NULL},
    [METRIC_KL_DIVERGENCE] = {"kl_divergence", "nats", "divergence", LOWER_IS_BETTER, "share of perplexity",
                              NULL},
};

static const char *name_at(size_t row) {
    return METRICS[row].name;
}

bool metric_parse(const char *name, Metric *metric, Error *err) {
    size_t row = METRIC_COUNT;
    bool found = choice_find("metric", name, name_at, METRIC_COUNT, &row, err);
    *metric = (Metric)row;
    return found;
}

bool metric_parse_comparable(const char *name, Metric *metric, Error *err) {
    return metric_parse(name, metric, err) &&
           (METRICS[*metric].direction || FAIL(err, "%s cannot be compared: it is not a cost", name));
}

bool metric_parse_options(const Strings *typed, MetricSet *metrics, Error *err) {
    Strings names = {0};
    for (size_t i = 0; i < typed->count; i++)
        strings_split(&names, typed->items[i], ", ");
    bool ok = names.count || !typed->count || FAIL(err, "--metric needs a name");
    for (size_t i = 0; ok && i < names.count; i++) {
        Metric metric;
        ok = metric_parse(names.items[i], &metric, err);
        *metrics |= ok ? METRIC_BIT(metric) : 0;
    }
    strings_release(&names);
    return ok;
}

double metric_cost(Metric metric, double value, double prompt_tokens) {
    if (metric == METRIC_GPU_UTIL_PCT)
        return 100 / value;
    if (METRICS[metric].direction != HIGHER_IS_BETTER)
        return value;
    return 1000 * (metric == METRIC_PROMPT_TPS ? prompt_tokens : 1) / value;
}
