#include "results/stats/compare/endurance.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/sign_test.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/timecourse.h"

/* Ageing and total time get an interim analysis each time that the requests have grown by this factor. */
#define ANALYSIS_GROWTH 1.25
/* Growth in memory is called a leak only after this many times the case's planned requests, because a cache
 * that is filling has often stopped growing by then. */
#define LEAK_CONFIRMATION 1.5
/* The fractions of alpha for an analysis before the case has served its planned requests: the final one when
 * its time is up, and each interim one in overtime. */
#define FINAL_ANALYSIS_FRACTION 0.25
#define OVERTIME_ANALYSIS_FRACTION 0.02
enum { TIME_BATCHES = 15 };
/* Sides that are loaded one at a time meet different noise. For them, only stalls of this length count, and a
 * change in time must be larger than a busy machine's drift. */
#define UNPAIRED_STALL_MS 500.0
#define UNPAIRED_THRESHOLD_PCT 50.0

typedef struct {
    const Measurement *measurement;
    Timecourse sides[2];
    bool unpaired; /* the sides were loaded one at a time */
} EnduranceSeries;

static void set_threshold(const EnduranceSeries *series, MetricComparison *row, double base_cost) {
    row->base_cost = base_cost;
    row->threshold_pct = thresholds_pct(&series->measurement->spec.thresholds, row->metric, base_cost);
}

/* The sign test's evidence that `side` stalls more than the other. `excess_ms` is head's stall minus base's
 * in each pair. A machine's own stalls are mostly short, so the evidence is averaged over three minimum
 * lengths. One disturbance can last for several requests, so consecutive losses of one side count once. */
static double stall_evidence(const double *excess_ms, size_t count, double shortest_ms, size_t side) {
    static const double LEVELS[] = {1, 4, 16};
    const size_t levels = COUNT_OF(LEVELS);
    double evidence = 0;
    for (size_t level = 0; level < levels; level++) {
        size_t losses[2] = {0};
        double limit_ms = LEVELS[level] * shortest_ms, previous_ms = 0;
        for (size_t i = 0; i < count; i++) {
            if (excess_ms[i] >= limit_ms && previous_ms < limit_ms)
                losses[HEAD]++;
            if (excess_ms[i] <= -limit_ms && previous_ms > -limit_ms)
                losses[BASE]++;
            previous_ms = excess_ms[i];
        }
        evidence += sign_test_evidence(losses[side], losses[1 - side]) / (double)levels;
    }
    return evidence;
}

/* The row's size is how much more time head loses to stalls than base, as a percentage of base's total time.
 */
static void test_stalls(const EnduranceSeries *series, MetricComparison *row, double alpha) {
    size_t count = series->sides[BASE].count;
    const double *base = timecourse_stalls(&series->sides[BASE], row->metric),
                 *head = timecourse_stalls(&series->sides[HEAD], row->metric);
    double shortest_ms = series->unpaired ? UNPAIRED_STALL_MS : STALL_FLOOR_MS;
    double *excess_ms = xcalloc(count, sizeof *excess_ms);
    for (size_t i = 0; i < count; i++)
        excess_ms[i] = fabs(head[i] - base[i]) >= shortest_ms ? head[i] - base[i] : 0;
    set_threshold(series, row, estimate_mean(series->sides[BASE].total_ms, count).mean);
    MeanEstimate excess = estimate_mean(excess_ms, count);
    double pct = 100 * excess.mean / row->base_cost,
           standard_error_pct = 100 * excess.standard_error / row->base_cost,
           half_width_pct = t_upper_quantile(MISS_CHANCE, INFINITY) * standard_error_pct;
    /* The mean of a few stalls is far from normally distributed, so the interval excludes zero only if the
     * sign test agrees. */
    bool worse = stall_evidence(excess_ms, count, shortest_ms, HEAD) >= 1 / alpha,
         better = stall_evidence(excess_ms, count, shortest_ms, BASE) >= 1 / alpha;
    row->slowdown = (Slowdown){pct, worse ? pct - half_width_pct : fmin(pct - half_width_pct, 0),
                               better ? pct + half_width_pct : fmax(pct + half_width_pct, 0)};
    row->slowdown.low = fmax(row->slowdown.low, -100);
    row->spread = standard_error_pct / (100 + fmax(pct, 0));
    free(excess_ms);
}

/* Gives the row its interval from the estimate of a log ratio. `start_noise` is added to its standard error.
 */
static void set_from_logs(const EnduranceSeries *series, MetricComparison *row, MeanEstimate change,
                          double start_noise, double alpha) {
    double standard_error = hypot(change.standard_error, start_noise);
    if (series->unpaired)
        row->threshold_pct = fmax(row->threshold_pct, UNPAIRED_THRESHOLD_PCT);
    bool gain = 100 * expm1(change.mean) < -row->threshold_pct;
    row->slowdown = (Slowdown){
        100 * expm1(change.mean),
        100 * expm1(change.mean - t_upper_quantile(alpha, change.df) * standard_error),
        100 * expm1(change.mean + t_upper_quantile(gain ? alpha : MISS_CHANCE, change.df) * standard_error)};
    row->spread = standard_error;
}

/* The ratio of the two sides' total times. Neighbouring requests are correlated, so its standard error comes
 * from batch means, which are nearly independent. */
static void test_total_time(const EnduranceSeries *series, MetricComparison *row, double alpha) {
    const Timecourse *base = &series->sides[BASE], *head = &series->sides[HEAD];
    double base_ms = estimate_mean(base->total_ms, base->count).mean,
           head_ms = estimate_mean(head->total_ms, head->count).mean;
    double residuals[TIME_BATCHES];
    for (size_t batch = 0; batch < TIME_BATCHES; batch++) {
        size_t first = batch * base->count / TIME_BATCHES,
               size = (batch + 1) * base->count / TIME_BATCHES - first;
        residuals[batch] = estimate_mean(head->total_ms + first, size).mean / head_ms -
                           estimate_mean(base->total_ms + first, size).mean / base_ms;
    }
    MeanEstimate change = estimate_mean(residuals, TIME_BATCHES);
    change.mean = log(head_ms / base_ms);
    set_threshold(series, row, base_ms);
    set_from_logs(series, row, change, M_SQRT2 * ASSUMED_START_NOISE, alpha);
}

/* How much the ratio of head's time to base's grew from the early pairs to the late ones. The pairing cancels
 * the machine's drift, and the subtraction cancels any constant difference between the two starts. */
static void test_ageing(const EnduranceSeries *series, MetricComparison *row, double alpha) {
    const Timecourse *base = &series->sides[BASE], *head = &series->sides[HEAD];
    double *ratios = xcalloc(base->count, sizeof *ratios), early[AGE_BATCHES], late[AGE_BATCHES];
    for (size_t i = 0; i < base->count; i++)
        ratios[i] = log(fmax(head->total_ms[i], 1e-6) / fmax(base->total_ms[i], 1e-6));
    timecourse_ages(base, ratios, early, late);
    free(ratios);
    MeanEstimate change = estimate_difference(early, late, AGE_BATCHES);
    /* The change counts only as far as head ends up slower than base. Otherwise a base that warms up slowly
     * would make a steady head seem to age. */
    if (change.mean > 0)
        change.mean = fmin(change.mean, fmax(estimate_mean(late, AGE_BATCHES).mean, 0));
    set_threshold(series, row, estimate_mean(base->total_ms, base->count).mean);
    set_from_logs(series, row, change, 0, alpha);
    row->has_levels = true;
    row->levels[BASE] = timecourse_metric(base, METRIC_AGE_RATIO).value;
    row->levels[HEAD] = row->levels[BASE] * exp(change.mean);
}

/* The row's size is how much more head's memory grows than base's, as a percentage of base's memory. A leak
 * needs head to grow more in all 12 steps, which happens by chance once in 4,096 times. Without
 * `may_conclude`, the lower bound stays at zero. */
static void test_growth(const EnduranceSeries *series, MetricComparison *row, bool may_conclude) {
    const Timecourse *base = &series->sides[BASE];
    double steps_mb[2][GROWTH_STEPS];
    for (size_t side = BASE; side <= HEAD; side++)
        timecourse_growth(&series->sides[side], steps_mb[side]);
    for (size_t i = 0; i < GROWTH_STEPS; i++)
        steps_mb[HEAD][i] -= fmax(steps_mb[BASE][i], 0);
    set_threshold(series, row, base->private_mb[base->count - 1]);
    row->spread = GROWTH_STEPS * estimate_mean(steps_mb[HEAD], GROWTH_STEPS).standard_error /
                  base->private_mb[base->count - 1];
    Interval growth = steady_growth(steps_mb[HEAD]);
    double scale = 100 / row->base_cost, pct = fmax(scale * growth.estimate, 0);
    row->spread /= 1 + pct / 100;
    row->slowdown = (Slowdown){pct, fmax(fmin(scale * growth.low, may_conclude ? pct : 0), 0),
                               fmax(scale * growth.high, pct)};
}

/* The alpha spending for ageing and total time. Returns how many pairs the latest analysis covers, and sets
 * the fraction of alpha that it may spend, which is 0 if there has been none yet. */
static size_t latest_analysis(const Measurement *measurement, const Timecourse *course,
                              double *alpha_fraction) {
    size_t served = course->count - course->first_of_start;
    double planned = (double)case_endurance_requests(&measurement->spec);
    if (measurement->spec.endurance == ENDURANCE_TIMED || (double)served < planned) {
        if (measurement->method.out_of_budget)
            *alpha_fraction = FINAL_ANALYSIS_FRACTION;
        else
            *alpha_fraction = measurement->method.overtime ? OVERTIME_ANALYSIS_FRACTION : 0;
        return course->count;
    }
    /* Half of alpha is left for these analyses. They get 1/2, 1/6, 1/12 and so on of it, which adds up to 1.
     */
    double number = floor(log((double)served / planned) / log(ANALYSIS_GROWTH));
    *alpha_fraction = (1 - 2 * FINAL_ANALYSIS_FRACTION) / ((number + 1) * (number + 2));
    return course->first_of_start + MIN((size_t)(planned * pow(ANALYSIS_GROWTH, number)), served);
}

/* Whether the case has gone on for long enough to tell a leak from a cache that is filling, or cannot go on.
 */
static bool may_conclude_leak(const EnduranceSeries *series) {
    const Measurement *measurement = series->measurement;
    if (measurement->method.out_of_budget || series->unpaired)
        return true;
    double planned = (double)case_endurance_requests(&measurement->spec);
    return measurement->spec.endurance == ENDURANCE_COUNTED &&
           (double)series->sides[BASE].count >= LEAK_CONFIRMATION * planned;
}

/* `series` is a copy, so that it can be cut to the pairs of the latest analysis. */
static MetricComparison test_metric(EnduranceSeries series, Metric metric, double alpha) {
    const Measurement *measurement = series.measurement;
    size_t planned = case_endurance_requests(&measurement->spec);
    MetricComparison row = {.metric = metric,
                            .verdict = VERDICT_UNSURE,
                            .slowdown = {NAN, -100, INFINITY},
                            .base_cost = NAN,
                            .more_s = NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, metric, 0);
    double alpha_fraction = 1;
    if (metric == METRIC_E2E_MEAN_MS || metric == METRIC_AGE_RATIO)
        series.sides[BASE].count = series.sides[HEAD].count =
            latest_analysis(measurement, &series.sides[BASE], &alpha_fraction);
    for (size_t side = BASE; side <= HEAD && !row.unchecked; side++)
        row.unchecked = timecourse_lacks(&series.sides[side], metric);
    if (row.unchecked || alpha_fraction == 0)
        return row;
    if (STALL_METRICS & METRIC_BIT(metric))
        test_stalls(&series, &row, alpha);
    else if (metric == METRIC_E2E_MEAN_MS)
        test_total_time(&series, &row, alpha_fraction * alpha);
    else if (metric == METRIC_AGE_RATIO)
        test_ageing(&series, &row, alpha_fraction * alpha);
    else
        test_growth(&series, &row, may_conclude_leak(&series));
    row.verdict = verdict_of(row.slowdown, row.threshold_pct);
    row.pairs = series.sides[BASE].count;
    /* A bisection plans its comparisons in blocks, and the case's planned requests count as two of those. The
     * tests above leave a standard error in `spread`, which becomes the standard deviation of one such block.
     */
    row.blocks = MAX(2 * row.pairs / planned, 1);
    row.spread *= sqrt((double)row.blocks);
    return row;
}

void endurance_verdicts(const Measurement *measurement, MetricSet metrics, const double alphas[METRIC_COUNT],
                        MetricComparison rows[METRIC_COUNT]) {
    EnduranceSeries series = {
        measurement,
        {timecourse_of(&measurement->results[BASE]), timecourse_of(&measurement->results[HEAD])},
        measurement->method.pairing == PAIRING_RESTARTING};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metrics & METRIC_BIT(metric))
            rows[metric] = test_metric(series, metric, alphas[metric]);
    timecourse_release(&series.sides[BASE]);
    timecourse_release(&series.sides[HEAD]);
}

StallCount endurance_count_stalls(const Measurement *measurement, Metric metric) {
    StallCount count = {0};
    for (size_t side = BASE; side <= HEAD; side++) {
        Timecourse course = timecourse_of(&measurement->results[side]);
        const double *stalls_ms = timecourse_stalls(&course, metric);
        count.requests = course.count;
        for (size_t i = 0; i < course.count; i++) {
            if (stalls_ms[i] > 0)
                count.stalls[side]++;
            count.longest_ms[side] = fmax(count.longest_ms[side], stalls_ms[i]);
        }
        timecourse_release(&course);
    }
    return count;
}
