#include "results/stats/summary.h"

#include <math.h>

#include "common/base/alloc.h"
#include "results/stats/interval.h"

#define FALSE_ALARM_CHANCE 0.01
/* For each row, unsplit: "same" needs every row, so one missed row is no likelier for there being more. */
#define MISS_CHANCE 0.05

static const MetricSet TIMINGS = METRIC_BIT(METRIC_PROMPT_TPS) | METRIC_BIT(METRIC_GEN_TPS) |
                                 METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_E2E_MS);
static const MetricSet NEEDS_STREAMING =
    METRIC_BIT(METRIC_GEN_TPS) | METRIC_BIT(METRIC_ITL_P50_MS) | METRIC_BIT(METRIC_ITL_P99_MS);

static double finite_or_nan(double value) {
    return isfinite(value) ? value : NAN;
}

/* A metric that most samples lack is absent: the rest would not speak for them. */
static Figure figure_of(const Result *result, const Case *spec, Metric metric, double *values) {
    Figure figure = {NAN, NAN, NAN, 0, "no request was measured"};
    size_t counted = 0;
    const Sample *previous = NULL;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (sample->warmup || (metric == METRIC_LOAD_MS && previous && previous->start == sample->start))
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

void summary_figures(Measurement *measurement) {
    for (Result *result = measurement->results; result < measurement->results + measurement->result_count;
         result++) {
        double *values = xcalloc(result->sample_count, sizeof *values);
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            result->figures[metric] = figure_of(result, &measurement->spec, metric, values);
        free(values);
    }
}

/* The gate's metrics that the case can have; if there is none, the time of the whole request. */
static MetricSet gate_of(const Case *spec) {
    MetricSet gate = spec->gate;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (case_lacks(spec, metric))
            gate &= ~METRIC_BIT(metric);
    return gate ? gate : METRIC_BIT(METRIC_E2E_MS);
}

size_t summary_gated_rows(const Case *spec) {
    return (size_t)__builtin_popcount(gate_of(spec));
}

/* The logarithm of head's cost over base's, or NaN if the pair cannot be compared. */
static double log_ratio(const Sample *base, const Sample *head, const Case *spec, Metric metric) {
    /* A side that stops early, or reads less of the prompt, has not done the same work sooner. */
    bool other_prompt = spec->has_prompt && prompt_lengths_differ(base->prompt_tokens, head->prompt_tokens);
    if ((metric == METRIC_TTFT_MS && other_prompt) ||
        (metric == METRIC_E2E_MS && (other_prompt || base->tokens != head->tokens)))
        return NAN;
    return (int)METRICS[metric].direction *
           log(sample_metric(head, spec, metric).value / sample_metric(base, spec, metric).value);
}

/* Leaves each block's mean log ratio in `means`. A row that most pairs lack gets no blocks. */
static Row collect_blocks(const Measurement *measurement, Metric metric, double *means) {
    const Result *base = &measurement->results[BASE], *head = &measurement->results[HEAD];
    Row row = {.metric = metric};
    size_t counted = 0, block = SIZE_MAX, in_block = 0;
    for (size_t i = 0; i < MIN(base->sample_count, head->sample_count); i++) {
        const Sample *sample = &base->samples[i];
        counted += !sample->warmup;
        double value =
            sample->warmup ? NAN : log_ratio(sample, &head->samples[i], &measurement->spec, metric);
        if (!isfinite(value))
            continue;
        if (sample->block != block) {
            block = sample->block;
            means[row.blocks++] = 0;
            in_block = 0;
        }
        means[row.blocks - 1] += (value - means[row.blocks - 1]) / (double)++in_block;
        row.pairs++;
    }
    return 2 * row.pairs < counted ? (Row){.metric = metric} : row;
}

static double to_pct(double log_ratio) {
    return 100 * expm1(log_ratio);
}

static Row judge(const Measurement *measurement, Metric metric, Judging judging, double *means) {
    Row row = collect_blocks(measurement, metric, means);
    double strict = FALSE_ALARM_CHANCE / (double)judging.gated_rows;
    Interval change = mean_sequence(means, row.blocks, strict, MISS_CHANCE);
    /* Claiming a gain takes as much evidence as claiming a loss. */
    if (to_pct(change.estimate) < -judging.threshold_pct)
        change = mean_sequence(means, row.blocks, strict, strict);
    row.slowdown = (Slowdown){to_pct(change.estimate), to_pct(change.low), to_pct(change.high)};
    row.verdict = verdict_of(row.slowdown, judging.threshold_pct);
    return row;
}

void summary_rows(Measurement *measurement, Judging judging) {
    MetricSet gate = gate_of(&measurement->spec);
    double *means = xcalloc(measurement->results[BASE].sample_count, sizeof *means);
    Row rows[METRIC_COUNT] = {0};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if ((TIMINGS | gate) & METRIC_BIT(metric))
            rows[metric] = judge(measurement, metric, judging, means);
        /* Where tokens are not streamed, slower generation still shows in the time of the whole request. */
        if ((gate & NEEDS_STREAMING & METRIC_BIT(metric)) && !rows[metric].pairs)
            gate = (gate & ~METRIC_BIT(metric)) | METRIC_BIT(METRIC_E2E_MS);
        /* Prompts of different lengths can still be compared by their rate. */
        if (metric == METRIC_TTFT_MS && (gate & METRIC_BIT(metric)) && !rows[metric].pairs &&
            rows[METRIC_PROMPT_TPS].pairs)
            gate = (gate & ~METRIC_BIT(metric)) | METRIC_BIT(METRIC_PROMPT_TPS);
    }
    free(means);
    measurement->row_count = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        rows[metric].gated = gate & METRIC_BIT(metric);
        if (rows[metric].pairs || rows[metric].gated)
            measurement->rows[measurement->row_count++] = rows[metric];
    }
}

bool summary_row_is_open(const Row *row, double threshold_pct) {
    Slowdown slowdown = row->slowdown;
    return row->gated && (row->verdict == VERDICT_UNSURE ||
                          (row->verdict == VERDICT_SAME && slowdown.pct < -threshold_pct) ||
                          (row->verdict == VERDICT_SLOWER && slowdown.low < slowdown.pct / 2));
}
