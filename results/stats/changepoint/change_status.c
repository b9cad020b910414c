#include "results/stats/changepoint/change_status.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/case.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/detection.h"
#include "suites/workload/workload.h"

/* A drift is measured from a release only if the series has this many points after it. */
enum { DRIFT_POINTS = 20 };
/* The level that a drift starts from is the median of this many points. */
enum { LEVEL_POINTS = 7 };

bool change_point_covers(const History *history, const Series *series, const ChangePoint *change_point,
                         const char *id, size_t slack) {
    size_t first = MAX(change_point->earliest, slack + 1) - slack,
           last = MIN(change_point->latest + slack, series->count - 1),
           place = string_table_find(&history->ids, id);
    if (place != NOT_IN_TABLE)
        return place > history_place(history, series, first - 1) &&
               place <= history_place(history, series, last);
    for (size_t i = first; i <= last; i++)
        if (text_equal(history_id(history, history_source(history, series, i)), id))
            return true;
    return false;
}

bool series_has_mark(const Series *series, const Mark *mark) {
    return mark->target == series->target && mark->case_name == series->case_name &&
           mark->metric == series->metric;
}

/* The figure before the change. A threshold's floor is in the metric's own unit, so a tracked series gives
 * the figure as it was measured, and not its scaled ratio. */
static double level_before(const Series *series, const ChangePoint *change_point) {
    if (!series->origin)
        return change_point->before;
    return series->points[change_point->earliest ? change_point->earliest - 1 : 0].measured;
}

static double threshold_of(const Series *series, const Thresholds *thresholds, double level) {
    if (series->metric == METRIC_COUNT)
        return thresholds_general_pct(thresholds);
    /* In a tracked series, the guards have the thresholds that they have in a comparison. */
    Thresholds suited = *thresholds;
    if (series->origin &&
        ((START_METRICS | ENDURANCE_METRICS | OUTPUT_METRICS) & METRIC_BIT(series->metric))) {
        thresholds_add_guard_defaults(&suited, series->metric);
        thresholds = &suited;
    }
    /* The ratios of these metrics are relative to a time or a memory that the series does not hold, so no
     * floor can apply. */
    if (series->origin && (ENDURANCE_METRICS & ~METRIC_BIT(METRIC_E2E_MEAN_MS) & METRIC_BIT(series->metric)))
        return fmax(thresholds_pct(thresholds, series->metric, 0), thresholds_general_pct(thresholds));
    Case spec = {.prompt_tokens = 1};
    if (series->metric == METRIC_PROMPT_TPS)
        case_set_name(&spec, series->case_name, &(Error){0});
    return thresholds_pct(thresholds, series->metric,
                          metric_cost(series->metric, level, (double)spec.prompt_tokens));
}

/* If it is not known which way is better, any change over the threshold is open. */
static ChangeStatus change_status_of(const Series *series, const ChangePoint *change_point,
                                     const Thresholds *thresholds) {
    double pct = change_point_slowdown(series, change_point).pct;
    bool directed = series->metric < METRIC_COUNT && METRICS[series->metric].direction;
    if (fabs(pct) < threshold_of(series, thresholds, level_before(series, change_point)))
        return CHANGE_SMALL;
    return pct < 0 && directed ? CHANGE_GAIN : CHANGE_OPEN;
}

/* Sets a gain, whose ratio is `*gain`, against the open steps before `end`, latest first. `left` has what
 * remains of each step, as a ratio. Returns whether the gain is used up; otherwise `*gain` is what remains of
 * it. */
static bool offset_open_steps(Series *series, size_t end, double *gain, double *left, bool reverts_only,
                              const Thresholds *thresholds) {
    for (size_t i = end; i--;) {
        ChangePoint *step = &series->change_points[i];
        if (step->cause != CAUSE_COMMIT || step->status != CHANGE_OPEN)
            continue;
        ChangePoint net = *step;
        net.change.pct = 100 * (left[i] * *gain - 1);
        ChangeStatus status = change_status_of(series, &net, thresholds);
        if (reverts_only && status != CHANGE_SMALL)
            continue;
        left[i] *= *gain;
        *gain = left[i];
        step->status = status == CHANGE_OPEN ? CHANGE_OPEN : CHANGE_FIXED;
        if (status != CHANGE_GAIN)
            return true;
    }
    return false;
}

/* A gain fixes earlier regressions. It goes to a step of its own size if there is one, since it probably
 * reverts that step, and otherwise to the latest steps. */
static void apply_gain(Series *series, size_t index, double *left, const Thresholds *thresholds) {
    double gain = 1 + series->change_points[index].change.pct / 100;
    if (!offset_open_steps(series, index, &gain, left, true, thresholds))
        offset_open_steps(series, index, &gain, left, false, thresholds);
}

/* Later points may move a step's estimated place a little, so a mark applies within one point of it. */
static void apply_marks(const History *history, const Series *series, ChangePoint *change_point) {
    ChangeStatus found = change_point->status;
    for (const Mark *mark = history->marks;
         found != CHANGE_GAIN && mark < history->marks + history->mark_count; mark++)
        if (!mark->drift && series_has_mark(series, mark) &&
            change_point_covers(history, series, change_point, mark->version, 1)) {
            change_point->status = mark->status == CHANGE_OPEN ? found : mark->status;
            change_point->note = mark->status == CHANGE_OPEN ? NULL : mark->note;
        }
}

/* The point from which a drift is measured. That is the point of --from. Without --from, it is the point of
 * the last release that has enough points after it, or of --since if that is earlier. */
static size_t release_point(const History *history, const Series *series) {
    size_t before_period = MAX(series->first, 1) - 1;
    if (history->from)
        return before_period;
    size_t limit = history_place(history, series, MAX(series->end, DRIFT_POINTS + 1) - DRIFT_POINTS - 1);
    size_t release = 0, start = 0;
    for (size_t place = 0; limit < history->ids.texts.count && place <= limit; place++)
        if (history->versions[place].tag)
            release = place;
    while (start + 1 < series->end && history_place(history, series, start + 1) <= release)
        start++;
    return history->since ? MIN(start, before_period) : start;
}

/* The point up to which the user has marked the series' drift, or 0. */
static size_t marked_drift_end(const History *history, const Series *series) {
    size_t end = 0;
    for (const Mark *mark = history->marks; mark < history->marks + history->mark_count; mark++) {
        if (!mark->drift || !series_has_mark(series, mark))
            continue;
        if (mark->status == CHANGE_OPEN) {
            end = 0;
            continue;
        }
        for (size_t i = 0; i < series->end; i++)
            if (text_equal(history_id(history, history_source(history, series, i)), mark->version))
                end = i;
    }
    return end;
}

/* A drift that was marked is not counted again. Nor do figures from before a change of model or reference
 * count, or of machine or driver unless the series is tracked. */
static size_t drift_start(const History *history, const Series *series) {
    size_t start = release_point(history, series), marked = marked_drift_end(history, series);
    for (const ChangePoint *change_point = series->change_points;
         change_point < series->change_points + series->change_point_count; change_point++)
        if (change_point->index < series->end && change_point->cause != CAUSE_COMMIT &&
            (!series->origin || change_point->cause >= CAUSE_MODEL))
            start = MAX(start, change_point->index);
    return MAX(start, marked);
}

/* Whether the machine, driver, model or reference changed within these points. */
static bool setup_changed_within(const Series *series, size_t earliest, size_t latest) {
    for (const ChangePoint *change_point = series->change_points;
         change_point < series->change_points + series->change_point_count; change_point++)
        if (!change_point_is_the_codes(change_point) && change_point->earliest <= latest &&
            change_point->latest >= earliest)
            return true;
    return false;
}

/* The drift is the gradual movement together with the steps that are each under the threshold, since no gate
 * would stop those either. */
static void find_drift(const History *history, Series *series, const Thresholds *thresholds) {
    size_t start = drift_start(history, series), last = series->end - 1, points = series->end - start;
    double *values = xcalloc(points, sizeof *values), small_ratio = 1, small_variance = 0;
    for (size_t i = 0; i < points; i++)
        values[i] = series->points[start + i].value;
    Drift gradual = detect_drift(values, points);
    DetectedStep *steps = NULL;
    size_t count = detect_steps(values, points, &steps), small_steps = 0;
    for (const DetectedStep *step = steps; step < steps + count; step++)
        if (change_status_of(series, &(ChangePoint){.before = step->before, .change.pct = step->change_pct},
                             thresholds) == CHANGE_SMALL &&
            !setup_changed_within(series, start + step->earliest, start + step->latest)) {
            small_ratio *= 1 + step->change_pct / 100;
            small_variance += pow((step->high - step->low) / 2, 2);
            small_steps++;
        }
    double pct = small_ratio * (100 + gradual.change_pct) - 100,
           reach = sqrt(pow((gradual.high - gradual.low) / 2, 2) + small_variance),
           before = quantile_of(values, MIN(points, LEVEL_POINTS), 0.5);
    ChangePoint drift = {.cause = CAUSE_DRIFT,
                         .index = last,
                         .earliest = start,
                         .latest = last,
                         .before = before,
                         .after = before * (1 + pct / 100),
                         .change = {pct, pct - reach, pct + reach}};
    drift.status = change_status_of(series, &drift, thresholds);
    if ((gradual.certain || small_steps > 1) && fabs(pct) > reach && drift.status != CHANGE_SMALL)
        *PUSH(series->change_points, series->change_point_count) = drift;
    free(steps);
    free(values);
}

void change_points_classify(const History *history, Series *series, const Thresholds *thresholds) {
    double *left = xcalloc(series->change_point_count, sizeof *left);
    for (size_t i = 0; i < series->change_point_count; i++) {
        ChangePoint *change_point = &series->change_points[i];
        left[i] = 1 + change_point->change.pct / 100;
        change_point->status = change_status_of(series, change_point, thresholds);
        if (change_point->cause == CAUSE_COMMIT && change_point->index < series->end &&
            change_point_slowdown(series, change_point).pct < 0)
            apply_gain(series, i, left, thresholds);
    }
    for (size_t i = 0; i < series->change_point_count; i++)
        apply_marks(history, series, &series->change_points[i]);
    free(left);
    find_drift(history, series, thresholds);
}
