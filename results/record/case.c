#include "results/record/case.h"

#include "common/util/alloc.h"

enum { FEWEST_ROUND_REQUESTS = 8 };

bool case_is_under_load(const Case *spec) {
    return spec->load.concurrency || spec->load.rate > 0 || spec->load.keeps_times;
}

size_t case_requests(const Case *spec) {
    const Load *load = &spec->load;
    if (!case_is_under_load(spec))
        return 1;
    if (load->requests)
        return MAX((size_t)load->requests, load->concurrency);
    /* By default a round has two requests for each one in flight, or four seconds' worth at a rate. */
    return MAX(2 * load->concurrency + (size_t)(4 * load->rate), FEWEST_ROUND_REQUESTS);
}

size_t case_endurance_requests(const Case *spec) {
    return spec->load.requests ? (size_t)spec->load.requests : USUAL_ENDURANCE_REQUESTS;
}

MetricSet case_metrics(const Case *spec) {
    MetricSet metrics = (METRIC_BIT(METRIC_COUNT) - 1) & ~OUTPUT_METRICS;
    metrics &= spec->own_metrics | ~metrics_with(NEEDS_WORKLOAD);
    if (!case_is_under_load(spec))
        metrics &= ~LOAD_METRICS;
    if (!spec->endurance)
        metrics &= ~ENDURANCE_METRICS;
    /* A first request is usually a shortened warm-up, so its time means something only in a comparison. */
    if (!((spec->gate | spec->report | spec->guards) & METRIC_BIT(METRIC_FIRST_REQUEST_MS)))
        metrics &= ~METRIC_BIT(METRIC_FIRST_REQUEST_MS);
    return metrics;
}

const char *case_lacks(const Case *spec, Metric metric) {
    bool under_load = case_is_under_load(spec);
    if (metric_has(metric, NEEDS_WORKLOAD) && !(spec->own_metrics & METRIC_BIT(metric)))
        return "it belongs to another workload";
    bool needs_text = metric == METRIC_KL_DIVERGENCE || metric == METRIC_TOKENS_PER_JOULE ||
                      (METRICS[metric].scope == SCOPE_REQUEST && !metric_has(metric, GIVEN_WITHOUT_STREAM));
    if (needs_text && spec->embeds)
        return "the case generates nothing";
    if (metric == METRIC_CPU_UTIL_PCT && (spec->own_metrics & METRIC_BIT(METRIC_RELOADS)))
        return "a reload may replace the target's processes";
    if (metric_has(metric, NEEDS_NO_LOAD) && under_load)
        return "the case is under load";
    if (METRICS[metric].scope == SCOPE_ENDURANCE && !spec->endurance)
        return "it is no endurance case";
    if (metric_has(metric, NEEDS_LOAD) && !under_load)
        return "the case sends one request at a time";
    if (metric_has(metric, NEEDS_PROMPT) && under_load)
        return "under load, a prompt waits for others";
    if (metric_has(metric, NEEDS_PROMPT) && !spec->has_prompt)
        return spec->feature ? "the case times no new prompt of a set length"
                             : "the case has a one-token prompt";
    if (metric_has(metric, NEEDS_TWO_TOKENS) && spec->tokens < 2)
        return "the case generates one token";
    return NULL;
}

MetricSet case_gate(const Case *spec) {
    MetricSet gate = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if ((spec->gate & METRIC_BIT(metric)) && !case_lacks(spec, metric))
            gate |= METRIC_BIT(metric);
    return gate || spec->endurance ? gate : METRIC_BIT(METRIC_E2E_MS);
}

void case_add_guards(Case *spec, MetricSet metrics) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!(metrics & METRIC_BIT(metric)) || case_lacks(spec, metric))
            continue;
        bool is_named = (spec->gate | spec->report) & METRIC_BIT(metric);
        /* The general threshold would be far too strict for these, even where a suite names them. */
        bool needs_own_threshold = (ENDURANCE_METRICS | OUTPUT_METRICS) & METRIC_BIT(metric);
        if (!is_named)
            spec->guards |= METRIC_BIT(metric);
        if (!is_named || needs_own_threshold)
            thresholds_add_guard_defaults(&spec->thresholds, metric);
    }
}

/* If the metrics are all guards, the suite's own gate stays, since that says which figures a broken head has
 * lost. */
Case case_focused_on(const Case *spec, MetricSet metrics) {
    Case focus = *spec;
    focus.guards &= metrics;
    focus.guards_only = focus.guards == metrics;
    if (!focus.guards_only)
        focus.gate = metrics & ~focus.guards;
    return focus;
}
