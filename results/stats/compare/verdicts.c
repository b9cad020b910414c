#include "results/stats/compare/verdicts.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/sequential.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/compare/defects.h"
#include "results/stats/compare/divergence.h"
#include "results/stats/compare/endurance.h"
#include "results/stats/compare/failures.h"
#include "results/stats/summary/pairs.h"
#include "results/stats/summary/summary.h"

/* A start's undisturbed cost is this quantile of its requests' costs. */
#define UNDISTURBED_QUANTILE 0.03
/* Two starts of one program are assumed never to differ by this log ratio, which is 28%. */
#define BEYOND_ANY_START 0.25
/* When restarting with fewer planned analyses than this, the starts are compared as independent samples.
 * Pairing so few would lose more in degrees of freedom than it gains by cancelling drift. */
enum { ANALYSES_WORTH_PAIRING = 12 };

/* A guard, or a row of a guard case, looks for large changes, which need little alpha, so it counts as this
 * fraction of a row. The guards against stalls count in full, since stalls are rare and hard to prove. */
#define GUARD_WEIGHT 0.2

static double weight_of(const Case *spec, Metric metric) {
    return spec->is_guard || (spec->guards & ~STALL_METRICS & METRIC_BIT(metric)) ? GUARD_WEIGHT : 1;
}

static double alpha_of(const Case *spec, Metric metric, double gated_rows) {
    return FALSE_ALARM_CHANCE * weight_of(spec, metric) / fmax(gated_rows, 1);
}

double verdicts_gated_rows(const Case *spec) {
    double rows = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if ((case_gate(spec) | spec->guards) & METRIC_BIT(metric))
            rows += weight_of(spec, metric);
    return rows;
}

static double to_pct(double log_ratio) {
    return 100 * expm1(log_ratio);
}

static double to_log(double pct) {
    return log1p(pct / 100);
}

/* If the blocks all used one start of each side, they do not show how starts differ. The interval is then
 * widened for the assumed difference between two starts. */
static double half_width(MeanEstimate estimate, const Method *method, double alpha) {
    double within = sequential_half_width(estimate, method->analyses, method->out_of_budget, alpha);
    if (!method->one_start)
        return within;
    return hypot(within, t_upper_quantile(alpha, INFINITY) * M_SQRT2 * ASSUMED_START_NOISE);
}

/* How much slicing may have favoured head in this metric, by hiding waits; negative if it favoured base. */
static double wait_bias(const Method *method, Metric metric) {
    if (method->pairing != PAIRING_SLICED || !(REQUEST_TIMINGS & METRIC_BIT(metric)))
        return 0;
    double prompt = method->wait_bias[0], generation = method->wait_bias[1];
    if (metric == METRIC_E2E_MS)
        return fabs(generation) > fabs(prompt) ? generation : prompt;
    return metric == METRIC_GEN_TPS ? generation : prompt;
}

/* Gives the row its interval and its verdict, from an estimate of its log ratio. */
static void conclude(MetricComparison *row, MeanEstimate estimate, const Method *method, double alpha) {
    alpha *= method->overtime ? OVERTIME_ALPHA_FRACTION : 1 - OVERTIME_ALPHA_FRACTION;
    /* Claiming a gain takes as much evidence as claiming a loss. */
    bool gain = to_pct(estimate.mean) < -row->threshold_pct;
    double below = half_width(estimate, method, alpha);
    double above = gain ? below : half_width(estimate, method, MISS_CHANCE);
    /* If each start runs at one of two speeds by chance, then once in 64 times base gets the fast one and
     * head the slow one in all of three blocks. So three blocks can prove only a change that no start
     * explains. */
    if (estimate.count == FEWEST_ANALYSES && fabs(estimate.mean) < BEYOND_ANY_START) {
        below = INFINITY;
        if (gain)
            above = INFINITY;
    }
    double bias = wait_bias(method, row->metric);
    row->slowdown = (Slowdown){to_pct(estimate.mean), to_pct(estimate.mean - below + fmin(bias, 0)),
                               to_pct(estimate.mean + above + fmax(bias, 0))};
    row->spread = estimate_standard_deviation(estimate);
    row->verdict = verdict_of(row->slowdown, row->threshold_pct);
}

/* The log ratio of head's undisturbed cost to base's, over the blocks. This sorts each block's costs. */
static MeanEstimate undisturbed_change(Pairs *pairs, size_t analyses) {
    double *base = xcalloc(2 * pairs->blocks, sizeof *base), *head = base + pairs->blocks;
    for (size_t block = 0; block < pairs->blocks; block++) {
        size_t start = pairs_block_start(pairs, block), count = pairs->ends[block] - start;
        base[block] = quantile_of(pairs->costs[BASE] + start, count, UNDISTURBED_QUANTILE);
        head[block] = quantile_of(pairs->costs[HEAD] + start, count, UNDISTURBED_QUANTILE);
    }
    MeanEstimate unpaired = estimate_difference(base, head, pairs->blocks);
    for (size_t block = 0; block < pairs->blocks; block++)
        head[block] -= base[block];
    MeanEstimate paired = estimate_mean(head, pairs->blocks);
    free(base);
    return analyses < ANALYSES_WORTH_PAIRING ? unpaired : paired;
}

/* Sides that run minutes apart have no noise in common. But noise only ever adds time, so a start's quickest
 * requests vary far less than its mean does, and a test on them gets most of the alpha. That test misses
 * stalls, and favours a side whose times are erratic. So it counts only while the mean does not point the
 * other way, and only the mean can give "same". */
static void conclude_restarting(MetricComparison *row, Pairs *pairs, const Method *method, double alpha) {
    MetricComparison quickest = *row;
    MeanEstimate mean = pairs_block_mean(pairs, pairs->ratios);
    conclude(row, mean, method, 0.2 * alpha);
    conclude(&quickest, undisturbed_change(pairs, method->analyses), method, 0.8 * alpha);
    bool prefers_quickest = false;
    if (quickest.verdict == VERDICT_SLOWER && mean.mean > -mean.standard_error)
        prefers_quickest = row->verdict != VERDICT_SLOWER || quickest.slowdown.low > row->slowdown.low;
    else if (quickest.verdict == VERDICT_FASTER && mean.mean < mean.standard_error)
        prefers_quickest = row->verdict == VERDICT_SAME;
    if (prefers_quickest)
        *row = quickest;
}

static MetricComparison compare_metric(const Measurement *measurement, Metric metric, double alpha) {
    Pairs pairs = pairs_collect(measurement, metric);
    MetricComparison row = {.metric = metric,
                            .pairs = pairs.count,
                            .blocks = pairs.blocks,
                            .base_cost = exp(estimate_mean(pairs.costs[BASE], pairs.count).mean),
                            .more_s = NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, metric, row.base_cost);
    if (measurement->method.pairing == PAIRING_RESTARTING)
        conclude_restarting(&row, &pairs, &measurement->method, alpha);
    else
        conclude(&row, pairs_block_mean(&pairs, pairs.ratios), &measurement->method, alpha);
    /* If the sides count the same text as different numbers of tokens, each side's own rate would misstate
     * the change. The row then shows two levels that are both in base's tokens. */
    row.has_levels = 2 * pairs.recounted > pairs.count;
    bool is_rate = METRICS[metric].direction == HIGHER_IS_BETTER;
    row.levels[BASE] = is_rate ? 1000 / row.base_cost : row.base_cost;
    row.levels[HEAD] = row.levels[BASE] * pow(1 + row.slowdown.pct / 100, is_rate ? -1 : 1);
    pairs_release(&pairs);
    return row;
}

/* The metrics that decide the case. A gated metric that has no pairs is replaced by the nearest one that has,
 * unless it is among those that only head has `lost`, which is a fault of head's. */
static MetricSet effective_gate(const Measurement *measurement, const MetricComparison rows[METRIC_COUNT],
                                MetricSet lost) {
    const MetricSet ttft = METRIC_BIT(METRIC_TTFT_MS), whole = METRIC_BIT(METRIC_E2E_MS);
    unsigned flags = summary_flags(&measurement->results[BASE]) |
                     (summary_flags(&measurement->results[HEAD]) & SAMPLE_OWN_TIMES);
    MetricSet gate = case_gate(&measurement->spec), missing = 0, streamed = STREAM_METRICS;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (!rows[metric].pairs)
            missing |= METRIC_BIT(metric) & ~lost;
    /* Where tokens are not streamed, slower work still shows in the time of the whole request. */
    if (flags & SAMPLE_UNSTREAMED)
        streamed |= ttft | TTFT_PERCENTILES | METRIC_BIT(METRIC_PROMPT_TPS);
    if (gate & missing & streamed)
        gate = (gate & ~(missing & streamed)) | whole;
    /* Prompts of different lengths can still be compared by their rate. */
    if ((gate & missing & ttft) && rows[METRIC_PROMPT_TPS].pairs)
        gate = (gate & ~ttft) | METRIC_BIT(METRIC_PROMPT_TPS);
    /* A target that reports its own rates, or that reads its context with the prompt, can never give a time
     * to the first token. The other gated metrics then decide, if there are any. */
    if ((flags & (SAMPLE_OWN_TIMES | SAMPLE_CONTEXT_TIMED)) && (gate & ~missing))
        gate &= ~(missing & (ttft | whole));
    return gate;
}

/* If no number of further blocks could give a guard a verdict, the reason for that; otherwise NULL. */
static const char *why_unchecked(const Measurement *measurement, const MetricComparison *row) {
    const Method *method = &measurement->method;
    if (row->unchecked || (ENDURANCE_METRICS & METRIC_BIT(row->metric)))
        return row->unchecked;
    if (row->metric == METRIC_KL_DIVERGENCE && !row->pairs)
        return method->alike ? "not both sides give log probabilities"
                             : "the sides differ in their engine, model or API";
    if (!row->pairs)
        return row->metric == METRIC_BROKEN_PCT ? "the target gives no text"
                                                : "it cannot be read for both sides";
    if (method->one_start && (START_METRICS & METRIC_BIT(row->metric)))
        return "the budget has room for only one start of each side";
    if (method->pairing == PAIRING_SLICED && row->metric == METRIC_VRAM_MB)
        return "neither side has a GPU open";
    return NULL;
}

void verdicts_compute(Measurement *measurement, double gated_rows) {
    const Case *spec = &measurement->spec;
    MetricSet wanted = REQUEST_TIMINGS | case_gate(spec) | spec->guards | spec->report;
    MetricComparison rows[METRIC_COUNT] = {0};
    double alphas[METRIC_COUNT];
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        alphas[metric] = alpha_of(spec, metric, gated_rows);
        if (wanted & case_metrics(spec) & ~REQUEST_SHARES & ~ENDURANCE_METRICS & METRIC_BIT(metric))
            rows[metric] = compare_metric(measurement, metric, alphas[metric]);
    }
    if (spec->endurance)
        endurance_verdicts(measurement, wanted & ENDURANCE_METRICS, alphas, rows);
    if (wanted & METRIC_BIT(METRIC_KL_DIVERGENCE))
        rows[METRIC_KL_DIVERGENCE] = divergence_row(measurement);
    Defects output = {0};
    if (wanted & METRIC_BIT(METRIC_BROKEN_PCT)) {
        output = defects_find(measurement);
        rows[METRIC_BROKEN_PCT] = defects_row(measurement, &output, alphas[METRIC_BROKEN_PCT]);
    }
    MetricSet gate = spec->guards_only ? 0 : effective_gate(measurement, rows, output.lost);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        MetricComparison *row = &rows[metric];
        bool guards = spec->guards & METRIC_BIT(metric);
        row->unchecked = guards ? why_unchecked(measurement, row) : NULL;
        row->gated = guards ? !row->unchecked : gate & METRIC_BIT(metric);
        if ((output.lost & METRIC_BIT(metric)) && rows[METRIC_BROKEN_PCT].verdict == VERDICT_BROKEN)
            row->verdict = VERDICT_BROKEN;
    }
    if (case_is_under_load(spec))
        failures_verdicts(measurement, rows, alphas[METRIC_FAILED_PCT]);
    measurement->row_count = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (rows[metric].gated || rows[metric].unchecked ||
            (rows[metric].pairs && (spec->report & METRIC_BIT(metric))))
            measurement->rows[measurement->row_count++] = rows[metric];
}

/* The number of blocks that would give the row a verdict with a power of 80%. If the estimate is clearly past
 * the threshold, that verdict is "slower". Otherwise it is "same", and since such an estimate is mostly
 * noise, the true change is assumed to be at most half of the threshold unless some slowdown is proven. */
static double blocks_needed(const MetricComparison *row, double alpha) {
    const double power = 0.8;
    double change = to_log(row->slowdown.pct), threshold = to_log(row->threshold_pct);
    if (row->blocks < 2)
        return FEWEST_ANALYSES + 1;
    if (change > threshold + row->spread / sqrt((double)row->blocks))
        return sequential_count_needed(row->spread, change, (1 - OVERTIME_ALPHA_FRACTION) * alpha, power);
    double assumed_change = row->slowdown.low > 0 ? change : fmin(fmax(change, 0), threshold / 2);
    return sequential_count_needed(row->spread, threshold - assumed_change, MISS_CHANCE, power);
}

double row_more_s(const Measurement *measurement, const MetricComparison *row, double gated_rows) {
    const Method *method = &measurement->method;
    double have = method->one_start ? 1 : (double)row->blocks;
    /* Blocks on a single start count as one, since only further starts can show how starts differ. */
    double needed = fmax(blocks_needed(row, alpha_of(&measurement->spec, row->metric, gated_rows)),
                         method->one_start ? FEWEST_ANALYSES + 2 : have + 1);
    return (needed - have) * method->block_s;
}

static const char *why_too_few(const Case *spec, const MetricComparison *row) {
    if (spec->is_guard)
        return row->pairs ? "too few requests fit in the time allowed"
                          : "the targets do not give its figures";
    return spec->endurance ? "the case ended early" : "too few starts fit in the time allowed";
}

void verdicts_finish(Measurement *measurement, double gated_rows) {
    const Method *method = &measurement->method;
    const Case *spec = &measurement->spec;
    for (MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count; row++) {
        bool guards = spec->is_guard || (spec->guards & METRIC_BIT(row->metric));
        if (row->gated && guards && isinf(row->slowdown.high) && !(row->slowdown.pct > row->threshold_pct)) {
            row->gated = false;
            row->unchecked = why_too_few(spec, row);
        }
        if (row->verdict != VERDICT_UNSURE || !row->pairs || row->metric == METRIC_FAILED_PCT)
            continue;
        /* These rows are tests on counts or within one start, and have no formula for their power. Twice as
         * many requests usually settle them. */
        if ((ENDURANCE_METRICS | OUTPUT_METRICS) & METRIC_BIT(row->metric)) {
            row->more_s = method->spent_s;
            continue;
        }
        row->more_s = row_more_s(measurement, row, gated_rows);
    }
}

bool row_is_open(const MetricComparison *row) {
    return row->verdict == VERDICT_UNSURE ||
           (row->verdict == VERDICT_SAME && row->slowdown.pct < -row->threshold_pct);
}

bool row_is_imprecise(const MetricComparison *row) {
    if ((row->verdict != VERDICT_SLOWER && row->verdict != VERDICT_FASTER) ||
        ((REQUEST_SHARES | ENDURANCE_METRICS | START_METRICS) & METRIC_BIT(row->metric)))
        return false;
    double blocks = (double)row->blocks;
    double half_width_95 = t_upper_quantile(0.025, blocks - 1) * row->spread / sqrt(blocks);
    /* Measuring a small change to within a seventh of itself would take longer than it is worth. */
    return half_width_95 > fmax(fabs(to_log(row->slowdown.pct)) / 7, to_log(row->threshold_pct));
}
