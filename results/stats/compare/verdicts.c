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

/* A start's undisturbed cost is the one that this share of its requests beat. */
#define UNDISTURBED_SHARE 0.03
/* No two starts of one program are taken to differ by this much. */
#define BEYOND_ANY_START 0.25
/* With fewer starts than this, pairing them would cost more in degrees of freedom than it cancels in drift.
 */
enum { ANALYSES_WORTH_PAIRING = 12 };

/* A guard looks for large changes, which need little of the error. Stalls are rare, and get a whole share. */
#define GUARD_WEIGHT 0.2

static double weight_of(const Case *spec, Metric metric) {
    return spec->guards & ~STALL_METRICS & METRIC_BIT(metric) ? GUARD_WEIGHT : 1;
}

static double error_of(const Case *spec, Metric metric, double gated_rows) {
    return FALSE_ALARM_CHANCE * weight_of(spec, metric) / fmax(gated_rows, 1);
}

double verdicts_gated_rows(const Case *spec) {
    double rows = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        rows += (case_gate(spec) | spec->guards) & METRIC_BIT(metric) ? weight_of(spec, metric) : 0;
    return rows;
}

static double to_pct(double log_ratio) {
    return 100 * expm1(log_ratio);
}

static double to_log(double pct) {
    return log1p(pct / 100);
}

static double reach(MeanEstimate estimate, const Method *method, double error) {
    double within = sequential_reach(estimate, method->analyses, method->out_of_budget, error);
    return method->one_start
               ? hypot(within, t_upper_quantile(error, INFINITY) * M_SQRT2 * ASSUMED_START_NOISE)
               : within;
}

static double wait_bias(const Method *method, Metric metric) {
    const double *shares = method->wait_bias;
    if (method->pairing != PAIRING_SLICED || !(REQUEST_TIMINGS & METRIC_BIT(metric)))
        return 0;
    return shares[metric == METRIC_E2E_MS ? fabs(shares[1]) > fabs(shares[0]) : metric == METRIC_GEN_TPS];
}

static void conclude(MetricComparison *row, MeanEstimate estimate, const Method *method, double strict) {
    strict *= method->overtime ? OVERTIME_SHARE : 1 - OVERTIME_SHARE;
    /* Claiming a gain takes as much evidence as claiming a loss. */
    bool gain = to_pct(estimate.mean) < -row->threshold_pct;
    double below = reach(estimate, method, strict),
           above = gain ? below : reach(estimate, method, MISS_CHANCE);
    /* Where each start draws one of two speeds, three blocks agree by chance once in 64 times. */
    if (estimate.count == FEWEST_ANALYSES && fabs(estimate.mean) < BEYOND_ANY_START) {
        below = INFINITY;
        above = gain ? INFINITY : above;
    }
    double bias = wait_bias(method, row->metric);
    row->slowdown = (Slowdown){to_pct(estimate.mean), to_pct(estimate.mean - below + fmin(bias, 0)),
                               to_pct(estimate.mean + above + fmax(bias, 0))};
    row->spread = estimate_spread(estimate);
    row->verdict = verdict_of(row->slowdown, row->threshold_pct);
}

/* Sorts each block's costs. */
static MeanEstimate undisturbed_change(Pairs *pairs, size_t analyses) {
    double *base = xcalloc(2 * pairs->blocks, sizeof *base), *head = base + pairs->blocks;
    for (size_t block = 0; block < pairs->blocks; block++) {
        size_t start = pairs_block_start(pairs, block), count = pairs->ends[block] - start;
        base[block] = quantile_of(pairs->costs[BASE] + start, count, UNDISTURBED_SHARE);
        head[block] = quantile_of(pairs->costs[HEAD] + start, count, UNDISTURBED_SHARE);
    }
    MeanEstimate unpaired = estimate_difference(base, head, pairs->blocks);
    for (size_t block = 0; block < pairs->blocks; block++)
        head[block] -= base[block];
    MeanEstimate paired = estimate_mean(head, pairs->blocks);
    free(base);
    return analyses < ANALYSES_WORTH_PAIRING ? unpaired : paired;
}

/* Sides that run minutes apart share no noise. But noise only adds time, so the quickest requests of a start
 * vary far less than its mean, and they get most of the error budget for finding a change. They miss stalls,
 * and favour an erratic side. So they count only while the mean does not speak against them, and only the
 * mean can give "same". */
static void conclude_restarting(MetricComparison *row, Pairs *pairs, const Method *method, double strict) {
    MetricComparison quickest = *row;
    MeanEstimate mean = pairs_block_mean(pairs, pairs->ratios);
    conclude(row, mean, method, 0.2 * strict);
    conclude(&quickest, undisturbed_change(pairs, method->analyses), method, 0.8 * strict);
    double sign = quickest.verdict == VERDICT_SLOWER ? 1 : quickest.verdict == VERDICT_FASTER ? -1 : 0;
    bool agrees = sign != 0 && sign * mean.mean > -mean.standard_error;
    if (agrees && (sign > 0 ? quickest.slowdown.low > row->slowdown.low || row->verdict != VERDICT_SLOWER
                            : row->verdict == VERDICT_SAME))
        *row = quickest;
}

static MetricComparison judge(const Measurement *measurement, Metric metric, double strict) {
    Pairs pairs = pairs_collect(measurement, metric);
    MetricComparison row = {.metric = metric,
                            .pairs = pairs.count,
                            .blocks = pairs.blocks,
                            .base_cost = exp(estimate_mean(pairs.costs[BASE], pairs.count).mean),
                            .more_s = NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, metric, row.base_cost);
    if (measurement->method.pairing == PAIRING_RESTARTING)
        conclude_restarting(&row, &pairs, &measurement->method, strict);
    else
        conclude(&row, pairs_block_mean(&pairs, pairs.ratios), &measurement->method, strict);
    /* The figures count each side's own tokens, and would hide what the pairs show. */
    row.has_levels = 2 * pairs.recounted > pairs.count;
    double power = METRICS[metric].direction == HIGHER_IS_BETTER ? -1 : 1;
    row.levels[BASE] = power < 0 ? 1000 / row.base_cost : row.base_cost;
    row.levels[HEAD] = row.levels[BASE] * pow(1 + row.slowdown.pct / 100, power);
    pairs_release(&pairs);
    return row;
}

/* Puts another row in the place of each gated one that base cannot give either. */
static MetricSet settle_gate(const Measurement *measurement, const MetricComparison rows[METRIC_COUNT],
                             MetricSet lost) {
    const MetricSet ttft = METRIC_BIT(METRIC_TTFT_MS), whole = METRIC_BIT(METRIC_E2E_MS);
    unsigned flags = summary_flags(&measurement->results[BASE]) |
                     (summary_flags(&measurement->results[HEAD]) & SAMPLE_OWN_TIMES);
    MetricSet gate = case_gate(&measurement->spec), missing = 0,
              streamed = METRIC_BIT(METRIC_GEN_TPS) | GAP_PERCENTILES;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        missing |= rows[metric].pairs ? 0 : METRIC_BIT(metric) & ~lost;
    /* Where tokens are not streamed, slower work still shows in the time of the whole request. */
    streamed |= flags & SAMPLE_UNSTREAMED ? ttft | TTFT_PERCENTILES | METRIC_BIT(METRIC_PROMPT_TPS) : 0;
    if (gate & missing & streamed)
        gate = (gate & ~(missing & streamed)) | whole;
    /* Prompts of different lengths can still be compared by their rate. */
    if ((gate & missing & ttft) && rows[METRIC_PROMPT_TPS].pairs)
        gate = (gate & ~ttft) | METRIC_BIT(METRIC_PROMPT_TPS);
    /* No amount of measuring gives these a first token's time, so the rest decides. */
    if ((flags & (SAMPLE_OWN_TIMES | SAMPLE_CONTEXT_TIMED)) && (gate & ~missing))
        gate &= ~(missing & (ttft | whole));
    return gate;
}

/* Why no more blocks could give a guard a verdict, or NULL. */
static const char *why_unchecked(const Measurement *measurement, const MetricComparison *row) {
    const Method *method = &measurement->method;
    if (row->unchecked || (ENDURANCE_METRICS & METRIC_BIT(row->metric)))
        return row->unchecked;
    if (row->metric == METRIC_KL_DIVERGENCE && !row->pairs)
        return method->alike ? "not both sides give log probabilities"
                             : "the sides are not one engine with one model";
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
    double errors[METRIC_COUNT];
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        errors[metric] = error_of(spec, metric, gated_rows);
        if (wanted & case_metrics(spec) & ~REQUEST_SHARES & ~ENDURANCE_METRICS & METRIC_BIT(metric))
            rows[metric] = judge(measurement, metric, errors[metric]);
    }
    if (spec->endurance)
        endurance_verdicts(measurement, wanted & ENDURANCE_METRICS, errors, rows);
    if (wanted & METRIC_BIT(METRIC_KL_DIVERGENCE))
        rows[METRIC_KL_DIVERGENCE] = divergence_row(measurement);
    Defects output = {0};
    if (wanted & METRIC_BIT(METRIC_BROKEN_PCT)) {
        output = defects_find(measurement);
        rows[METRIC_BROKEN_PCT] = defects_row(measurement, &output, errors[METRIC_BROKEN_PCT]);
    }
    MetricSet gate = spec->guards_only ? 0 : settle_gate(measurement, rows, output.lost);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        MetricComparison *row = &rows[metric];
        bool guards = spec->guards & METRIC_BIT(metric);
        row->unchecked = guards ? why_unchecked(measurement, row) : NULL;
        row->gated = guards ? !row->unchecked : gate & METRIC_BIT(metric);
        if ((output.lost & METRIC_BIT(metric)) && rows[METRIC_BROKEN_PCT].verdict == VERDICT_BROKEN)
            row->verdict = VERDICT_BROKEN;
    }
    if (case_is_under_load(spec))
        failures_verdicts(measurement, rows, errors[METRIC_FAILED_PCT]);
    measurement->row_count = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (rows[metric].gated || rows[metric].unchecked ||
            (rows[metric].pairs && (spec->report & METRIC_BIT(metric))))
            measurement->rows[measurement->row_count++] = rows[metric];
}

/* For a verdict four times in five. An estimate within its noise of the threshold says little of the truth,
 * which is then taken to be at most half of the threshold, unless a change is proven. */
static double blocks_needed(const MetricComparison *row, double error) {
    const double power = 0.8;
    double change = to_log(row->slowdown.pct), threshold = to_log(row->threshold_pct);
    if (row->blocks < 2)
        return FEWEST_ANALYSES + 1;
    if (change > threshold + row->spread / sqrt((double)row->blocks))
        return sequential_count_needed(row->spread, change, (1 - OVERTIME_SHARE) * error, power);
    double truth = row->slowdown.low > 0 ? change : fmin(fmax(change, 0), threshold / 2);
    return sequential_count_needed(row->spread, threshold - truth, MISS_CHANCE, power);
}

void verdicts_finish(Measurement *measurement, double gated_rows) {
    const Method *method = &measurement->method;
    const Case *spec = &measurement->spec;
    for (MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count; row++) {
        if (row->gated && (spec->guards & METRIC_BIT(row->metric)) && isinf(row->slowdown.high) &&
            !(row->slowdown.pct > row->threshold_pct)) {
            row->gated = false;
            row->unchecked =
                spec->endurance ? "the case ended early" : "too few starts fit in the time allowed";
        }
        if (row->verdict != VERDICT_UNSURE || !row->pairs || row->metric == METRIC_FAILED_PCT)
            continue;
        /* These are tests on counts or on one start, for which twice the requests usually settle a doubt. */
        if ((ENDURANCE_METRICS | OUTPUT_METRICS) & METRIC_BIT(row->metric)) {
            row->more_s = method->spent_s;
            continue;
        }
        double have = method->one_start ? 1 : (double)row->blocks;
        /* Only more starts can show how starts differ. */
        double needed = fmax(blocks_needed(row, error_of(spec, row->metric, gated_rows)),
                             method->one_start ? FEWEST_ANALYSES + 2 : have + 1);
        row->more_s = (needed - have) * method->block_s;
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
    double blocks = (double)row->blocks,
           reach95 = t_upper_quantile(0.025, blocks - 1) * row->spread / sqrt(blocks);
    /* A change close to the threshold would take longer to size than it is worth. */
    return reach95 > fmax(fabs(to_log(row->slowdown.pct)) / 7, to_log(row->threshold_pct));
}
