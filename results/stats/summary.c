#include "results/stats/summary.h"

#include <math.h>

#include "common/base/alloc.h"
#include "results/stats/interval.h"

static double finite_or_nan(double value) {
    return isfinite(value) ? value : NAN;
}

/* A metric that most samples lack is absent: the rest would not speak for them. */
static Figure figure_of(const Result *result, const Case *spec, Metric metric, double *values) {
    Figure figure = {NAN, NAN, NAN, 0, "no request was measured"};
    size_t counted = 0;
    const Sample *previous = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (sample->warmup || (sample->sliced && metric != METRIC_LOAD_MS && metric != METRIC_RSS_MB) ||
            (metric == METRIC_LOAD_MS && previous && previous->start == sample->start))
            continue;
        previous = sample;
        counted++;
        Reading reading = sample_metric(sample, spec, metric);
        if (reading.absent)
            figure.absent = reading.absent;
        else
            values[figure.samples++] = reading.value;
    }
    if (!figure.samples || 2 * figure.samples < counted)
        return (Figure){NAN, NAN, NAN, 0, figure.absent};
    Interval median = median_interval(values, figure.samples);
    return (Figure){median.estimate, finite_or_nan(median.low), finite_or_nan(median.high), figure.samples,
                    NULL};
}

/* A request has stalled if it took this many times the median, and this much longer. */
#define STALL_FACTOR 2.0
#define STALL_FLOOR_MS 50.0

static Totals totals_of(const Result *result, double *times_ms) {
    Totals totals = {0};
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++)
        if (!sample->warmup)
            times_ms[totals.requests++] = ns_to_ms(sample->arrivals[sample->arrival_count - 1].at_ns);
    if (!totals.requests)
        return totals;
    totals.median_ms = quantile_of(times_ms, totals.requests, 0.5);
    totals.longest_ms = times_ms[totals.requests - 1];
    for (size_t i = 0; i < totals.requests; i++) {
        totals.total_s += times_ms[i] / 1000;
        totals.stalled +=
            times_ms[i] > fmax(STALL_FACTOR * totals.median_ms, totals.median_ms + STALL_FLOOR_MS);
    }
    return totals;
}

void summary_figures(Measurement *measurement) {
    for (Result *result = measurement->results; result < measurement->results + measurement->result_count;
         result++) {
        double *values = xcalloc(result->sample_count, sizeof *values);
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            result->figures[metric] = figure_of(result, &measurement->spec, metric, values);
        result->totals = totals_of(result, values);
        free(values);
    }
}

void summary_levels(const Measurement *measurement, const Row *row, double levels[2]) {
    for (size_t side = BASE; side <= HEAD; side++)
        levels[side] = measurement->results[side].figures[row->metric].value;
    if (measurement->method.pairing != PAIRING_SLICED || !(REQUEST_TIMINGS & METRIC_BIT(row->metric)) ||
        !row->pairs)
        return;
    double level = sqrt(levels[BASE] * levels[HEAD]);
    double half = pow(1 + row->slowdown.pct / 100, (int)METRICS[row->metric].direction / 2.0);
    levels[BASE] = level / half;
    levels[HEAD] = level * half;
}
