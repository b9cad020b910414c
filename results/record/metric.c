#include "results/record/metric.h"

#include <math.h>

#include "common/util/choice.h"
#include "common/util/text.h"

MetricSet metrics_of_scope(MetricScope scope) {
    MetricSet metrics = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (METRICS[metric].scope == scope)
            metrics |= METRIC_BIT(metric);
    return metrics;
}

MetricSet metrics_with(unsigned traits) {
    MetricSet metrics = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_has(metric, traits))
            metrics |= METRIC_BIT(metric);
    return metrics;
}

static const char *name_at(size_t row) {
    return METRICS[row].name;
}

bool metric_parse(const char *name, Metric *metric, Error *err) {
    size_t row = METRIC_COUNT;
    bool found = choice_find("metric", name, name_at, METRIC_COUNT, &row, err);
    *metric = (Metric)row;
    return found;
}

Metric metric_named(const char *name) {
    Metric metric = 0;
    while (metric < METRIC_COUNT && !text_equal(METRICS[metric].name, name))
        metric++;
    return metric;
}

bool metric_parse_comparable(const char *name, Metric *metric, Error *err) {
    if (!metric_parse(name, metric, err))
        return false;
    if (METRICS[*metric].direction == NEITHER_IS_BETTER)
        return FAIL(err, "%s cannot be compared: it is not a cost", name);
    return true;
}

bool metric_parse_options(const Strings *typed, MetricSet *metrics, Error *err) {
    Strings names = {0};
    for (size_t i = 0; i < typed->count; i++)
        strings_split(&names, typed->items[i], ", ");
    if (typed->count && !names.count)
        return FAIL(err, "--metric needs a name");
    bool ok = true;
    for (size_t i = 0; ok && i < names.count; i++) {
        Metric metric;
        ok = metric_parse(names.items[i], &metric, err);
        if (ok)
            *metrics |= METRIC_BIT(metric);
    }
    strings_release(&names);
    return ok;
}

double metric_cost(Metric metric, double value, double prompt_tokens) {
    if (METRICS[metric].cost)
        return METRICS[metric].cost(value, prompt_tokens);
    return METRICS[metric].direction == HIGHER_IS_BETTER ? 1000 / value : value;
}

double metric_value_after(Metric metric, double value, double slowdown_pct) {
    double ratio = 1 + slowdown_pct / 100;
    if (metric_has(metric, COST_IS_REMAINDER))
        return fmax(100 - metric_cost(metric, value, 0) * ratio, 0);
    return METRICS[metric].direction == HIGHER_IS_BETTER ? value / ratio : value * ratio;
}

#define ADDED_COSTS (STALL_METRICS | METRIC_BIT(METRIC_RSS_GROWTH_MB))

bool metric_changes_by_ratio(Metric metric, const double values[2]) {
    MetricSet others = metrics_with(TAKES_MEAN) | REQUEST_SHARES | OUTPUT_METRICS | ADDED_COSTS;
    double least = METRICS[metric].least_compared;
    return !(others & METRIC_BIT(metric)) && !(values[0] <= least) && !(values[1] <= least);
}

void metric_align_values(Metric metric, double slowdown_pct, double base_cost, double values[2]) {
    if (!isfinite(slowdown_pct) || isnan(values[0]))
        return;
    if (metric_changes_by_ratio(metric, values))
        values[1] = metric_value_after(metric, values[0], slowdown_pct);
    /* Memory that grows less than base's has a slowdown of 0, which says nothing of how much less. */
    bool is_sized = slowdown_pct != 0 || metric != METRIC_RSS_GROWTH_MB;
    if ((ADDED_COSTS & METRIC_BIT(metric)) && base_cost > 0 && is_sized) {
        double added = base_cost * slowdown_pct / 100;
        values[0] = fmax(values[0], -added);
        values[1] = values[0] + added;
    }
}
