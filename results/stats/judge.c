#include "results/stats/judge.h"

#include <math.h>

#include "common/base/alloc.h"
#include "results/stats/failures.h"
#include "results/stats/pairs.h"
#include "results/stats/sequential.h"
#include "results/stats/student.h"
#include "results/stats/summary.h"

/* A start's undisturbed cost is the one that this share of its requests beat. */
#define UNDISTURBED_SHARE 0.03
/* No two starts of one program are taken to differ by this much. */
#define BEYOND_ANY_START 0.25
/* With fewer starts than this, pairing them would cost more in degrees of freedom than it cancels in drift.
 */
enum { LOOKS_WORTH_PAIRING = 12 };

size_t judge_gated_rows(const Case *spec) {
    return (size_t)__builtin_popcount(case_gate(spec));
}

static double to_pct(double log_ratio) {
    return 100 * expm1(log_ratio);
}

static double to_log(double pct) {
    return log1p(pct / 100);
}

static double reach(Estimate estimate, const Method *method, double error) {
    double within = sequential_reach(estimate, method->looks, method->out_of_budget, error);
    return method->one_start ? hypot(within, student_bound(error, INFINITY) * M_SQRT2 * ASSUMED_START_NOISE)
                             : within;
}

static void conclude(Row *row, Estimate estimate, const Method *method, double strict) {
    /* Claiming a gain takes as much evidence as claiming a loss. */
    bool gain = to_pct(estimate.mean) < -row->threshold_pct;
    double below = reach(estimate, method, strict),
           above = gain ? below : reach(estimate, method, MISS_CHANCE);
    /* Where each start draws one of two speeds, three blocks agree by chance once in 64 times. */
    if (estimate.count == FEWEST_LOOKS && fabs(estimate.mean) < BEYOND_ANY_START) {
        below = INFINITY;
        above = gain ? INFINITY : above;
    }
    row->slowdown =
        (Slowdown){to_pct(estimate.mean), to_pct(estimate.mean - below), to_pct(estimate.mean + above)};
    row->spread = estimate_spread(estimate);
    row->verdict = verdict_of(row->slowdown, row->threshold_pct);
}

/* Sorts each block's costs. */
static Estimate undisturbed_change(Pairs *pairs, size_t looks) {
    double *base = xcalloc(2 * pairs->blocks, sizeof *base), *head = base + pairs->blocks;
    for (size_t block = 0; block < pairs->blocks; block++) {
        size_t start = pairs_block_start(pairs, block), count = pairs->ends[block] - start;
        base[block] = quantile_of(pairs->costs[BASE] + start, count, UNDISTURBED_SHARE);
        head[block] = quantile_of(pairs->costs[HEAD] + start, count, UNDISTURBED_SHARE);
    }
    Estimate unpaired = estimate_difference(base, head, pairs->blocks);
    for (size_t block = 0; block < pairs->blocks; block++)
        head[block] -= base[block];
    Estimate paired = estimate_mean(head, pairs->blocks);
    free(base);
    return looks < LOOKS_WORTH_PAIRING ? unpaired : paired;
}

/* Sides that run minutes apart share no noise. But noise only adds time, so the quickest requests of a start
 * vary far less than its mean, and they get most of the error budget for finding a change. They miss stalls,
 * and favour an erratic side. So they count only while the mean does not speak against them, and only the
 * mean can give "same". */
static void conclude_restarting(Row *row, Pairs *pairs, const Method *method, double strict) {
    Row quickest = *row;
    Estimate mean = pairs_block_mean(pairs, pairs->ratios);
    conclude(row, mean, method, 0.2 * strict);
    conclude(&quickest, undisturbed_change(pairs, method->looks), method, 0.8 * strict);
    double sign = quickest.verdict == VERDICT_SLOWER ? 1 : quickest.verdict == VERDICT_FASTER ? -1 : 0;
    bool agrees = sign != 0 && sign * mean.mean > -mean.standard_error;
    if (agrees && (sign > 0 ? quickest.slowdown.low > row->slowdown.low || row->verdict != VERDICT_SLOWER
                            : row->verdict == VERDICT_SAME))
        *row = quickest;
}

static Row judge(const Measurement *measurement, Metric metric, size_t gated_rows) {
    Pairs pairs = pairs_collect(measurement, metric);
    Row row = {.metric = metric,
               .pairs = pairs.count,
               .blocks = pairs.blocks,
               .base_cost = exp(estimate_mean(pairs.costs[BASE], pairs.count).mean),
               .more_s = NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, metric, row.base_cost);
    double strict = FALSE_ALARM_CHANCE / (double)gated_rows;
    if (measurement->method.pairing == PAIRING_RESTARTING)
        conclude_restarting(&row, &pairs, &measurement->method, strict);
    else
        conclude(&row, pairs_block_mean(&pairs, pairs.ratios), &measurement->method, strict);
    pairs_release(&pairs);
    return row;
}

/* Puts another row in the place of each gated one that these targets cannot give. */
static MetricSet settle_gate(const Measurement *measurement, const Row rows[METRIC_COUNT], MetricSet gate) {
    const MetricSet ttft = METRIC_BIT(METRIC_TTFT_MS), whole = METRIC_BIT(METRIC_E2E_MS);
    /* A head that has lost its stream or its cache keeps the row, which is then unsure. */
    unsigned marks = summary_marks(&measurement->results[BASE]) |
                     (summary_marks(&measurement->results[HEAD]) & MARK_OWN_TIMES);
    MetricSet missing = 0, streamed = METRIC_BIT(METRIC_GEN_TPS) | GAP_PERCENTILES;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        missing |= rows[metric].pairs ? 0 : METRIC_BIT(metric);
    /* Where tokens are not streamed, slower work still shows in the time of the whole request. */
    streamed |= marks & MARK_UNSTREAMED ? ttft | TTFT_PERCENTILES | METRIC_BIT(METRIC_PROMPT_TPS) : 0;
    if (gate & missing & streamed)
        gate = (gate & ~(missing & streamed)) | whole;
    /* Prompts of different lengths can still be compared by their rate. */
    if ((gate & missing & ttft) && rows[METRIC_PROMPT_TPS].pairs)
        gate = (gate & ~ttft) | METRIC_BIT(METRIC_PROMPT_TPS);
    /* No amount of measuring gives these a first token's time, so the rest decides. */
    if ((marks & (MARK_OWN_TIMES | MARK_CONTEXT_TIMED)) && (gate & ~missing))
        gate &= ~(missing & (ttft | whole));
    return gate;
}

void judge_rows(Measurement *measurement, size_t gated_rows) {
    const Case *spec = &measurement->spec;
    Row rows[METRIC_COUNT] = {0};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if ((REQUEST_TIMINGS | case_gate(spec) | spec->report) & case_metrics(spec) & ~REQUEST_SHARES &
            METRIC_BIT(metric))
            rows[metric] = judge(measurement, metric, gated_rows);
    MetricSet gate = settle_gate(measurement, rows, case_gate(spec));
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        rows[metric].gated = gate & METRIC_BIT(metric);
    if (case_is_under_load(spec))
        failures_judge(measurement, rows, FALSE_ALARM_CHANCE / (double)gated_rows);
    measurement->row_count = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (rows[metric].gated || (rows[metric].pairs && (spec->report & METRIC_BIT(metric))))
            measurement->rows[measurement->row_count++] = rows[metric];
}

/* For a verdict four times in five. An estimate within its noise of the threshold says little of the truth,
 * which is then taken to be at most half of the threshold, unless a change is proven. */
static double blocks_needed(const Row *row, size_t gated_rows) {
    const double power = 0.8;
    double change = to_log(row->slowdown.pct), threshold = to_log(row->threshold_pct);
    if (row->blocks < 2)
        return FEWEST_LOOKS + 1;
    if (change > threshold + row->spread / sqrt((double)row->blocks))
        return sequential_count_needed(row->spread, change, FALSE_ALARM_CHANCE / (double)gated_rows, power);
    double truth = row->slowdown.low > 0 ? change : fmin(fmax(change, 0), threshold / 2);
    return sequential_count_needed(row->spread, threshold - truth, MISS_CHANCE, power);
}

void judge_outlook(Measurement *measurement, size_t gated_rows) {
    const Method *method = &measurement->method;
    for (Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++) {
        if (row->verdict != VERDICT_UNSURE || !row->pairs || row->metric == METRIC_FAILED_PCT)
            continue;
        double have = method->one_start ? 1 : (double)row->blocks;
        /* Only more starts can show how starts differ. */
        double needed = fmax(blocks_needed(row, gated_rows), method->one_start ? FEWEST_LOOKS + 2 : have + 1);
        row->more_s = (needed - have) * method->block_s;
    }
}

bool judge_is_open(const Row *row) {
    return row->verdict == VERDICT_UNSURE ||
           (row->verdict == VERDICT_SAME && row->slowdown.pct < -row->threshold_pct);
}

bool judge_is_rough(const Row *row) {
    if ((row->verdict != VERDICT_SLOWER && row->verdict != VERDICT_FASTER) ||
        row->metric == METRIC_FAILED_PCT)
        return false;
    double blocks = (double)row->blocks,
           reach95 = student_bound(0.025, blocks - 1) * row->spread / sqrt(blocks);
    /* A change close to the threshold would take longer to size than it is worth. */
    return reach95 > fmax(fabs(to_log(row->slowdown.pct)) / 7, to_log(row->threshold_pct));
}
