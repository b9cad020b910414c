#include "harness/tune/objective.h"

#include <math.h>

#include "suites/workload/workload.h"

bool objective_parse_metric(const char *name, Metric *metric, Error *err) {
    if (!metric_parse_comparable(name, metric, err))
        return false;
    return !((ENDURANCE_METRICS | OUTPUT_METRICS | REQUEST_SHARES) & METRIC_BIT(*metric)) ||
           FAIL(err, "%s takes too many requests to race on; use 'compare' for it", name);
}

Metric objective_usual_metric(const Case *spec, bool own_rates) {
    /* At a fixed rate, the throughput only reflects that rate. */
    if (spec->load.concurrency)
        return METRIC_TOTAL_TPS;
    /* In a conversation, e2e_ms is only the last request's time. */
    if ((spec->own_metrics & METRIC_BIT(METRIC_TASK_MS)) && !case_lacks(spec, METRIC_TASK_MS))
        return METRIC_TASK_MS;
    if (own_rates)
        return case_lacks(spec, METRIC_GEN_TPS) ? METRIC_PROMPT_TPS : METRIC_GEN_TPS;
    return METRIC_E2E_MS;
}

/* How long a reply would have taken with `tokens`, at the pace that it had. */
static double lengthened_ms(const Sample *sample, size_t tokens) {
    const Arrival *first = sample->arrivals;
    double whole_ms = ns_to_ms(sample->arrivals[sample->arrival_count - 1].at_ns);
    double pace_ms = sample->tokens > first->tokens
                         ? (whole_ms - ns_to_ms(first->at_ns)) / (double)(sample->tokens - first->tokens)
                         : whole_ms / (double)sample->tokens;
    return whole_ms + pace_ms * (double)(tokens - sample->tokens);
}

MetricValue objective_log_cost(const Sample *sample, const Case *spec, Metric metric) {
    if (sample->flags & SAMPLE_NO_TOKENS)
        return (MetricValue){NAN, "the reply was empty"};
    MetricValue value = sample_metric(sample, spec, metric);
    if (value.absent)
        return value;
    /* A setting changes the rounding, and so where a reply ends. Ending sooner must not count as speed. */
    bool ended_early = !sample->round && spec->workload->exact_lengths && sample->tokens < spec->tokens;
    double cost = metric == METRIC_E2E_MS && ended_early ? lengthened_ms(sample, spec->tokens)
                                                         : sample_cost(sample, spec, metric);
    return isfinite(log(cost)) ? (MetricValue){log(cost), NULL} : (MetricValue){NAN, "its value is zero"};
}
