#include "results/stats/summary/summary.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"
#include "results/stats/summary/pairs.h"
#include "results/stats/summary/timecourse.h"
#include "results/stats/summary/window_summary.h"

static double finite_or_nan(double value) {
    return isfinite(value) ? value : NAN;
}

/* The interval is computed on logarithms, so values that include 0, as an idle GPU's do, get none. */
static Estimate median_figure(double *values, size_t count) {
    bool positive = quantile_of(values, count, 0) > 0;
    Interval median =
        positive ? median_interval(values, count) : (Interval){quantile_of(values, count, 0.5), NAN, NAN};
    return (Estimate){.value = median.estimate,
                      .low = finite_or_nan(median.low),
                      .high = finite_or_nan(median.high),
                      .samples = count};
}

static Estimate absent_figure(const char *reason) {
    return (Estimate){.value = NAN, .low = NAN, .high = NAN, .absent = reason};
}

static bool is_pooled(const Case *spec, Metric metric) {
    return case_is_under_load(spec) && !case_lacks(spec, metric) && metric_has(metric, POOLS_ROUNDS);
}

static Estimate pooled_figure(const Result *result, const Case *spec, Metric metric) {
    MetricValue value = rounds_metric(result->samples, result->sample_count, spec, metric);
    return (Estimate){value.value, NAN, NAN, value.absent ? 0 : result->totals.samples, value.absent, false};
}

/* From this many values on, an interval for the median needs no assumption about them. */
enum { FEWEST_STARTS_FOR_INTERVAL = 6 };

/* The figure of a metric that has one value for each start. The target's very first start reads its files
 * from disk, so it counts only if there is no other. Times of starts are too skewed for a t interval, so a
 * few starts get no interval. */
static Estimate start_figure(const Result *result, const Case *spec, Metric metric, double *values) {
    const char *absent = "no request was measured";
    size_t count = 0;
    for (size_t i = 0; i < result->sample_count; i++) {
        const Sample *sample = &result->samples[i];
        bool is_last = i + 1 == result->sample_count;
        if (!is_last && (sample[1].start == sample->start || !sample->start))
            continue;
        MetricValue value = sample_metric(sample, spec, metric);
        if (value.absent)
            absent = value.absent;
        else
            values[count++] = value.value;
    }
    Estimate figure = count ? median_figure(values, count) : absent_figure(absent);
    if (count < FEWEST_STARTS_FOR_INTERVAL)
        figure.low = figure.high = NAN;
    return figure;
}

static void set_endurance_figures(Result *result, const Case *spec) {
    Timecourse course = timecourse_of(result);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!(ENDURANCE_METRICS & METRIC_BIT(metric)) || case_lacks(spec, metric))
            continue;
        MetricValue value = timecourse_metric(&course, metric);
        result->figures[metric] =
            (Estimate){value.value, NAN, NAN, value.absent ? 0 : course.count, value.absent, false};
    }
    timecourse_release(&course);
}

/* A metric that most samples lack is absent: the other samples would not represent them. */
static Estimate figure_of(const Result *result, const Case *spec, Metric metric, double *values) {
    const char *absent = "no request was measured";
    size_t counted = 0, count = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (sample->warmup || (METRICS[metric].scope == SCOPE_GPU && !sample->window_summary) ||
            (sample->sliced && metric != METRIC_RSS_MB))
            continue;
        counted++;
        MetricValue value = sample_metric(sample, spec, metric);
        if (value.absent)
            absent = value.absent;
        else
            values[count++] = value.value;
    }
    if (!count || 2 * count < counted)
        return absent_figure(absent);
    if (metric_has(metric, TAKES_MEAN))
        return (Estimate){
            .value = estimate_mean(values, count).mean, .low = NAN, .high = NAN, .samples = count};
    return median_figure(values, count);
}

/* A request has stalled if it took this many times the median, and STALL_FLOOR_MS longer. */
#define STALL_FACTOR 2.0

static Totals totals_of(const Result *result, const Case *spec, double *times_ms) {
    Totals totals = {0};
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (sample->warmup)
            continue;
        times_ms[totals.samples++] = ns_to_ms(sample->arrivals[sample->arrival_count - 1].at_ns);
        for (const Sample *step = sample->earlier; step < sample->earlier + sample->earlier_count; step++)
            totals.total_s +=
                step->arrival_count ? ns_to_s(step->arrivals[step->arrival_count - 1].at_ns) : 0;
        totals.requests += sample->round ? sample->round->count : 1;
        totals.failed += sample->round ? sample->round->failed : 0;
    }
    if (!totals.samples)
        return totals;
    totals.median_ms = quantile_of(times_ms, totals.samples, 0.5);
    totals.longest_ms = times_ms[totals.samples - 1];
    for (size_t i = 0; i < totals.samples; i++) {
        totals.total_s += times_ms[i] / 1000;
        if (case_is_under_load(spec) ||
            times_ms[i] <= fmax(STALL_FACTOR * totals.median_ms, totals.median_ms + STALL_FLOOR_MS))
            continue;
        totals.stalled++;
        totals.stalled_s += (times_ms[i] - totals.median_ms) / 1000;
    }
    return totals;
}

Totals summary_totals(const Result *result, const Case *spec) {
    double *times_ms = xcalloc(result->sample_count, sizeof *times_ms);
    Totals totals = totals_of(result, spec, times_ms);
    free(times_ms);
    return totals;
}

unsigned summary_flags(const Result *result) {
    unsigned flags = 0;
    for (size_t i = 0; i < result->sample_count; i++)
        flags |= result->samples[i].warmup ? 0 : result->samples[i].flags;
    return flags;
}

void summary_figures(Measurement *measurement) {
    const Case *spec = &measurement->spec;
    for (Result *result = measurement->results; result < measurement->results + measurement->result_count;
         result++) {
        double *values = xcalloc(result->sample_count, sizeof *values);
        result->flags = summary_flags(result);
        free(result->window_summary);
        result->window_summary = window_medians(result);
        result->totals = totals_of(result, spec, values);
        for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
            Estimate *figure = &result->figures[metric];
            if (is_pooled(spec, metric))
                *figure = pooled_figure(result, spec, metric);
            else if (METRICS[metric].scope == SCOPE_START)
                *figure = start_figure(result, spec, metric, values);
            else
                *figure = figure_of(result, spec, metric, values);
            figure->estimated = (result->flags & SAMPLE_ESTIMATED) && metric_has(metric, USES_TOKEN_COUNTS);
        }
        if (spec->endurance)
            set_endurance_figures(result, spec);
        free(values);
    }
}

static const Sample *next_counted(const Result *result, size_t *index) {
    while (*index < result->sample_count && result->samples[*index].warmup)
        ++*index;
    return *index < result->sample_count ? &result->samples[(*index)++] : NULL;
}

void summary_ratios(Result *result, const Result *first, const Case *spec) {
    double *values = xcalloc(result->sample_count, sizeof *values);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        size_t count = 0, turns = 0, at = 0, first_at = 0;
        bool failed = false;
        for (;; turns++) {
            const Sample *a = next_counted(first, &first_at), *b = next_counted(result, &at);
            if (!a || !b)
                break;
            double ratio = sample_metric(b, spec, metric).value / sample_metric(a, spec, metric).value;
            if (isnormal(ratio) && pairs_did_the_same_work(a, b, spec, metric))
                values[count++] = ratio;
            failed |= a->round && (a->round->failed || b->round->failed);
        }
        if (!failed && count && 2 * count >= turns &&
            ((REQUEST_TIMINGS | METRIC_BIT(METRIC_TOTAL_TPS) | METRIC_BIT(METRIC_TASK_MS)) &
             METRIC_BIT(metric)))
            result->ratios[metric] = median_figure(values, count);
    }
    free(values);
}

void summary_levels(const Measurement *measurement, const MetricComparison *row, double levels[2]) {
    for (size_t side = BASE; side <= HEAD; side++)
        levels[side] =
            row->has_levels ? row->levels[side] : measurement->results[side].figures[row->metric].value;
    if (!row->pairs)
        return;
    if (!row->has_levels && measurement->method.pairing == PAIRING_SLICED &&
        (REQUEST_TIMINGS & METRIC_BIT(row->metric))) {
        double half = pow(1 + row->slowdown.pct / 100, (int)METRICS[row->metric].direction / 2.0);
        levels[BASE] = sqrt(levels[BASE] * levels[HEAD]) / half;
    }
    metric_align_values(row->metric, row->slowdown.pct, row->base_cost, levels);
}
