#include "results/stats/compare/noise.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/sequential.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/pairs.h"

#define SMALLEST_THRESHOLD_PCT 0.5

static double pct_or_nan(double log_size) {
    return isfinite(log_size) ? 100 * expm1(log_size) : NAN;
}

/* The standard deviation of one start's log cost, by a one-way analysis of variance. The variance of the
 * block means comes from the two starts in each block, and from the noise of the pairs. The second part shows
 * within the blocks, and is subtracted. */
static double start_standard_deviation(const Pairs *pairs) {
    double squares = 0, df = 0, inverse_sizes = 0;
    for (size_t block = 0; block < pairs->blocks; block++) {
        size_t start = pairs_block_start(pairs, block), count = pairs->ends[block] - start;
        MeanEstimate within = estimate_mean(pairs->ratios + start, count);
        if (count > 1)
            squares += pow(estimate_standard_deviation(within), 2) * within.df;
        df += within.df;
        inverse_sizes += 1 / (double)count;
    }
    if (df < 3)
        return NAN;
    double between = pow(estimate_standard_deviation(pairs_block_mean(pairs, pairs->ratios)), 2) -
                     squares / df * inverse_sizes / (double)pairs->blocks;
    return sqrt(fmax(between, 0) / 2);
}

static Noise noise_of(const Measurement *measurement, const MetricComparison *row, double gated_rows,
                      double budget_s) {
    Pairs pairs = pairs_collect(measurement, row->metric);
    double blocks = measurement->method.one_start ? 0 : floor(budget_s / measurement->method.block_s);
    /* A standard deviation from few blocks may be too low, so its upper 80% confidence bound is used. */
    double sd = row->spread * (1 + 0.84 / sqrt(2 * fmax((double)row->blocks - 1, 1)));
    Noise noise = {
        .request_pct = pct_or_nan(estimate_standard_deviation(estimate_mean(pairs.costs[BASE], pairs.count))),
        .pair_pct = pct_or_nan(estimate_standard_deviation(estimate_mean(pairs.ratios, pairs.count))),
        .start_pct = measurement->method.one_start ? NAN : pct_or_nan(start_standard_deviation(&pairs)),
        .findable_pct = pct_or_nan(sequential_detectable_effect(
            sd, blocks, (1 - OVERTIME_ALPHA_FRACTION) * FALSE_ALARM_CHANCE / gated_rows, 0.9)),
        .threshold_pct = pct_or_nan(sequential_detectable_effect(sd, blocks, MISS_CHANCE, 0.95)),
    };
    /* The advised threshold is rounded up to half a percent. */
    if (!isnan(noise.threshold_pct))
        noise.threshold_pct = fmax(ceil(2 * noise.threshold_pct) / 2, SMALLEST_THRESHOLD_PCT);
    pairs_release(&pairs);
    return noise;
}

void noise_assess(Measurement *measurement, double gated_rows, double budget_s) {
    for (MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count; row++)
        row->noise = noise_of(measurement, row, gated_rows, budget_s);
}

Noise noise_of_run(const Run *run) {
    Noise worst = {NAN, NAN, NAN, 0, SMALLEST_THRESHOLD_PCT};
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++) {
            if (!row->gated)
                continue;
            if (isnan(row->noise.threshold_pct))
                return (Noise){NAN, NAN, NAN, NAN, NAN};
            worst.findable_pct = fmax(worst.findable_pct, row->noise.findable_pct);
            if (row->noise.threshold_pct >
                thresholds_floor_pct(&each->spec.thresholds, row->metric, row->base_cost))
                worst.threshold_pct = fmax(worst.threshold_pct, row->noise.threshold_pct);
        }
    return worst;
}
