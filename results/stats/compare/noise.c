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

/* A block's mean varies with its two starts, and with the noise of its pairs, which shows within blocks. */
static double start_spread(const Pairs *pairs) {
    double squares = 0, df = 0, inverse_sizes = 0;
    for (size_t block = 0; block < pairs->blocks; block++) {
        size_t start = pairs_block_start(pairs, block), count = pairs->ends[block] - start;
        MeanEstimate within = estimate_mean(pairs->ratios + start, count);
        squares += count > 1 ? pow(estimate_spread(within), 2) * within.df : 0;
        df += within.df;
        inverse_sizes += 1 / (double)count;
    }
    if (df < 3)
        return NAN;
    double between = pow(estimate_spread(pairs_block_mean(pairs, pairs->ratios)), 2) -
                     squares / df * inverse_sizes / (double)pairs->blocks;
    return sqrt(fmax(between, 0) / 2);
}

static Noise noise_of(const Measurement *measurement, const MetricComparison *row, double gated_rows,
                      double budget_s) {
    Pairs pairs = pairs_collect(measurement, row->metric);
    double blocks = measurement->method.one_start ? 0 : floor(budget_s / measurement->method.block_s);
    /* A spread from few blocks may be too low; this one is high enough four times in five. */
    double spread = row->spread * (1 + 0.84 / sqrt(2 * fmax((double)row->blocks - 1, 1)));
    Noise noise = {
        .request_pct = pct_or_nan(estimate_spread(estimate_mean(pairs.costs[BASE], pairs.count))),
        .pair_pct = pct_or_nan(estimate_spread(estimate_mean(pairs.ratios, pairs.count))),
        .start_pct = measurement->method.one_start ? NAN : pct_or_nan(start_spread(&pairs)),
        .findable_pct = pct_or_nan(sequential_resolution(
            spread, blocks, (1 - OVERTIME_SHARE) * FALSE_ALARM_CHANCE / gated_rows, 0.9)),
        .threshold_pct = pct_or_nan(sequential_resolution(spread, blocks, MISS_CHANCE, 0.95)),
    };
    noise.threshold_pct =
        isnan(noise.threshold_pct) ? NAN : fmax(ceil(2 * noise.threshold_pct) / 2, SMALLEST_THRESHOLD_PCT);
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
