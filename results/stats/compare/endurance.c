#include "results/stats/compare/endurance.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/sign_test.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/timecourse.h"

/* The trend and the total time are tested again each time that the requests have grown by this factor. */
#define ANALYSIS_GROWTH 1.25
/* A leak must still be there after this many times the case's requests, which a filling cache often is not.
 */
#define LEAK_CONFIRMATION 1.5
/* The parts of the error for a look before the case has its requests: when its budget is up, and in overtime.
 */
#define FINAL_ANALYSIS_SHARE 0.25
#define OVERTIME_ANALYSIS_SHARE 0.02
enum { TIME_BATCHES = 15 };
/* Sides that are loaded in turn meet different noise. Then shorter stalls are left out, and a change in time
 * must be more than a busy machine drifts by. */
#define UNPAIRED_STALL_MS 500.0
#define UNPAIRED_THRESHOLD_PCT 50.0

typedef struct {
    const Measurement *measurement;
    Timecourse sides[2];
    bool unpaired;
} Endured;

static void set_threshold(const Endured *endured, MetricComparison *row, double base_cost) {
    row->base_cost = base_cost;
    row->threshold_pct = thresholds_pct(&endured->measurement->spec.thresholds, row->metric, base_cost);
}

/* The evidence that `side` stalls more. A machine's own stalls are mostly short, so the sign test is also
 * made on the longer ones alone. One disturbance can last for several requests, so a run of losses counts
 * once. */
static double stall_evidence(const double *excess_ms, size_t count, double shortest_ms, size_t side) {
    static const double LEVELS[] = {1, 4, 16};
    const size_t levels = COUNT_OF(LEVELS);
    double evidence = 0;
    for (size_t level = 0; level < levels; level++) {
        size_t losses[2] = {0};
        int previous = 0;
        for (size_t i = 0; i < count; i++) {
            double limit_ms = LEVELS[level] * shortest_ms;
            int sign = (excess_ms[i] >= limit_ms) - (excess_ms[i] <= -limit_ms);
            losses[sign > 0] += sign && sign != previous;
            previous = sign;
        }
        evidence += sign_test_evidence(losses[side], losses[1 - side]) / (double)levels;
    }
    return evidence;
}

/* The size is the time that head loses in stalls beyond base's, as a share of base's total time. */
static void judge_stalls(const Endured *endured, MetricComparison *row, double error) {
    size_t count = endured->sides[BASE].count;
    const double *base = timecourse_stalls(&endured->sides[BASE], row->metric),
                 *head = timecourse_stalls(&endured->sides[HEAD], row->metric);
    double shortest_ms = endured->unpaired ? UNPAIRED_STALL_MS : STALL_FLOOR_MS;
    double *excess_ms = xcalloc(count, sizeof *excess_ms);
    for (size_t i = 0; i < count; i++)
        excess_ms[i] = fabs(head[i] - base[i]) >= shortest_ms ? head[i] - base[i] : 0;
    set_threshold(endured, row, estimate_mean(endured->sides[BASE].total_ms, count).mean);
    MeanEstimate excess = estimate_mean(excess_ms, count);
    double pct = 100 * excess.mean / row->base_cost, error_pct = 100 * excess.standard_error / row->base_cost,
           reach_pct = t_upper_quantile(MISS_CHANCE, INFINITY) * error_pct;
    /* A few stalls are far from normal, so only the sign test can move a bound past zero. */
    bool worse = stall_evidence(excess_ms, count, shortest_ms, HEAD) >= 1 / error,
         better = stall_evidence(excess_ms, count, shortest_ms, BASE) >= 1 / error;
    row->slowdown = (Slowdown){pct, worse ? pct - reach_pct : fmin(pct - reach_pct, 0),
                               better ? pct + reach_pct : fmax(pct + reach_pct, 0)};
    row->slowdown.low = fmax(row->slowdown.low, -100);
    row->spread = error_pct / (100 + fmax(pct, 0));
    free(excess_ms);
}

static void set_from_logs(const Endured *endured, MetricComparison *row, MeanEstimate change,
                          double start_noise, double error) {
    double standard_error = hypot(change.standard_error, start_noise);
    if (endured->unpaired)
        row->threshold_pct = fmax(row->threshold_pct, UNPAIRED_THRESHOLD_PCT);
    bool gain = 100 * expm1(change.mean) < -row->threshold_pct;
    row->slowdown = (Slowdown){
        100 * expm1(change.mean),
        100 * expm1(change.mean - t_upper_quantile(error, change.df) * standard_error),
        100 * expm1(change.mean + t_upper_quantile(gain ? error : MISS_CHANCE, change.df) * standard_error)};
    row->spread = standard_error;
}

/* The ratio of the two totals. Its error comes from batches of requests, which are nearly independent. */
static void judge_total_time(const Endured *endured, MetricComparison *row, double error) {
    const Timecourse *base = &endured->sides[BASE], *head = &endured->sides[HEAD];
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
    set_threshold(endured, row, base_ms);
    set_from_logs(endured, row, change, M_SQRT2 * ASSUMED_START_NOISE, error);
}

/* How much the ratio of head's time to base's grew from the early pairs to the late ones. The pairing cancels
 * the machine's drift, and the difference cancels what the two starts drew. */
static void judge_ageing(const Endured *endured, MetricComparison *row, double error) {
    const Timecourse *base = &endured->sides[BASE], *head = &endured->sides[HEAD];
    double *ratios = xcalloc(base->count, sizeof *ratios), early[AGE_BATCHES], late[AGE_BATCHES];
    for (size_t i = 0; i < base->count; i++)
        ratios[i] = log(fmax(head->total_ms[i], 1e-6) / fmax(base->total_ms[i], 1e-6));
    timecourse_ages(base, ratios, early, late);
    free(ratios);
    MeanEstimate change = estimate_difference(early, late, AGE_BATCHES);
    /* A head that begins faster than base has lost only what it ends up behind. Otherwise a base that warms
     * up slowly would count against a head that does not. */
    if (change.mean > 0)
        change.mean = fmin(change.mean, fmax(estimate_mean(late, AGE_BATCHES).mean, 0));
    set_threshold(endured, row, estimate_mean(base->total_ms, base->count).mean);
    set_from_logs(endured, row, change, 0, error);
    row->has_levels = true;
    row->levels[BASE] = timecourse_metric(base, METRIC_AGE_RATIO).value;
    row->levels[HEAD] = row->levels[BASE] * exp(change.mean);
}

/* The size is head's steady growth beyond base's, as a share of base's memory. All 12 steps point one way by
 * chance once in 4,096 times. */
static void judge_growth(const Endured *endured, MetricComparison *row, bool may_conclude) {
    const Timecourse *base = &endured->sides[BASE];
    double steps_mb[2][GROWTH_STEPS];
    for (size_t side = BASE; side <= HEAD; side++)
        timecourse_growth(&endured->sides[side], steps_mb[side]);
    for (size_t i = 0; i < GROWTH_STEPS; i++)
        steps_mb[HEAD][i] -= fmax(steps_mb[BASE][i], 0);
    set_threshold(endured, row, base->private_mb[base->count - 1]);
    row->spread = GROWTH_STEPS * estimate_mean(steps_mb[HEAD], GROWTH_STEPS).standard_error /
                  base->private_mb[base->count - 1];
    Interval growth = steady_growth(steps_mb[HEAD]);
    double scale = 100 / row->base_cost, pct = fmax(scale * growth.estimate, 0);
    row->spread /= 1 + pct / 100;
    row->slowdown = (Slowdown){pct, fmax(fmin(scale * growth.low, may_conclude ? pct : 0), 0),
                               fmax(scale * growth.high, pct)};
}

/* The pairs of the latest look, and its share of the error, which is 0 before the first look. */
static size_t latest_analysis(const Measurement *measurement, const Timecourse *course, double *share) {
    size_t served = course->count - course->born;
    double planned = (double)case_endurance_requests(&measurement->spec);
    if (measurement->spec.endurance == ENDURANCE_TIMED || (double)served < planned) {
        *share = measurement->method.out_of_budget ? FINAL_ANALYSIS_SHARE
                 : measurement->method.overtime    ? OVERTIME_ANALYSIS_SHARE
                                                   : 0;
        return course->count;
    }
    double look = floor(log((double)served / planned) / log(ANALYSIS_GROWTH));
    *share = (1 - 2 * FINAL_ANALYSIS_SHARE) / ((look + 1) * (look + 2));
    return course->born + MIN((size_t)(planned * pow(ANALYSIS_GROWTH, look)), served);
}

static MetricComparison judge_metric(Endured endured, Metric metric, double error) {
    const Measurement *measurement = endured.measurement;
    size_t count = endured.sides[BASE].count, planned = case_endurance_requests(&measurement->spec);
    MetricComparison row = {.metric = metric,
                            .verdict = VERDICT_UNSURE,
                            .slowdown = {NAN, -100, INFINITY},
                            .base_cost = NAN,
                            .more_s = NAN};
    row.threshold_pct = thresholds_pct(&measurement->spec.thresholds, metric, 0);
    double share = 1;
    if (metric == METRIC_E2E_MEAN_MS || metric == METRIC_AGE_RATIO)
        endured.sides[BASE].count = endured.sides[HEAD].count =
            latest_analysis(measurement, &endured.sides[BASE], &share);
    for (size_t side = BASE; side <= HEAD && !row.unchecked; side++)
        row.unchecked = timecourse_lacks(&endured.sides[side], metric);
    if (row.unchecked || share == 0)
        return row;
    if (STALL_METRICS & METRIC_BIT(metric))
        judge_stalls(&endured, &row, error);
    else if (metric == METRIC_E2E_MEAN_MS)
        judge_total_time(&endured, &row, share * error);
    else if (metric == METRIC_AGE_RATIO)
        judge_ageing(&endured, &row, share * error);
    else
        judge_growth(&endured, &row,
                     measurement->method.out_of_budget || endured.unpaired ||
                         (measurement->spec.endurance == ENDURANCE_COUNTED &&
                          (double)count >= LEAK_CONFIRMATION * (double)planned));
    row.verdict = verdict_of(row.slowdown, row.threshold_pct);
    row.pairs = endured.sides[BASE].count;
    /* A bisection asks for blocks, of which two are the case's requests. So far `spread` is a standard error.
     */
    row.blocks = MAX(2 * row.pairs / planned, 1);
    row.spread *= sqrt((double)row.blocks);
    return row;
}

void endurance_verdicts(const Measurement *measurement, MetricSet metrics, const double errors[METRIC_COUNT],
                        MetricComparison rows[METRIC_COUNT]) {
    Endured endured = {
        measurement,
        {timecourse_of(&measurement->results[BASE]), timecourse_of(&measurement->results[HEAD])},
        measurement->method.pairing == PAIRING_RESTARTING};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metrics & METRIC_BIT(metric))
            rows[metric] = judge_metric(endured, metric, errors[metric]);
    timecourse_release(&endured.sides[BASE]);
    timecourse_release(&endured.sides[HEAD]);
}

StallCount endurance_count_stalls(const Measurement *measurement, Metric metric) {
    StallCount count = {0};
    for (size_t side = BASE; side <= HEAD; side++) {
        Timecourse course = timecourse_of(&measurement->results[side]);
        const double *stalls_ms = timecourse_stalls(&course, metric);
        count.requests = course.count;
        for (size_t i = 0; i < course.count; i++) {
            count.stalls[side] += stalls_ms[i] > 0;
            count.longest_ms[side] = fmax(count.longest_ms[side], stalls_ms[i]);
        }
        timecourse_release(&course);
    }
    return count;
}
