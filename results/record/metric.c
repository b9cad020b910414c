#include "results/record/metric.h"

#include "common/util/choice.h"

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
