#include "results/stats/changepoint/change_status.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/case.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/detection.h"

/* A release needs this many points after it to show a drift, and this many give the level that it starts
 * from. */
enum { DRIFT_POINTS = 20, LEVEL_POINTS = 7 };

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

/* A tracked series holds ratios, and a floor needs the figure itself. */
static double level_before(const Series *series, const ChangePoint *change_point) {
    return series->origin ? series->points[change_point->earliest ? change_point->earliest - 1 : 0].measured
                          : change_point->before;
}

static double threshold_of(const Series *series, const Thresholds *thresholds, double level) {
    if (series->metric == METRIC_COUNT)
        return thresholds_general_pct(thresholds);
    Thresholds suited = *thresholds;
    if (series->origin &&
        ((START_METRICS | ENDURANCE_METRICS | OUTPUT_METRICS) & METRIC_BIT(series->metric))) {
        thresholds_suit(&suited, series->metric);
        thresholds = &suited;
    }
    /* Their ratios are shares of a time or a memory that the series does not hold, so no floor can apply. */
    if (series->origin && (ENDURANCE_METRICS & ~METRIC_BIT(METRIC_E2E_MEAN_MS) & METRIC_BIT(series->metric)))
        return fmax(thresholds_pct(thresholds, series->metric, 0), thresholds_general_pct(thresholds));
    Case spec = {.prompt_tokens = 1};
    if (series->metric == METRIC_PROMPT_TPS)
        case_set_name(&spec, series->case_name, &(Error){0});
    return thresholds_pct(thresholds, series->metric,
                          metric_cost(series->metric, level, (double)spec.prompt_tokens));
}

/* Where it is not known which way is better, any change needs a look. */
static ChangeStatus change_status_of(const Series *series, const ChangePoint *change_point,
                                     const Thresholds *thresholds) {
    double pct = change_point_slowdown(series, change_point).pct;
    bool directed = series->metric < METRIC_COUNT && METRICS[series->metric].direction;
    return fabs(pct) < threshold_of(series, thresholds, level_before(series, change_point)) ? CHANGE_SMALL
           : pct < 0 && directed                                                            ? CHANGE_GAIN
                                                                                            : CHANGE_OPEN;
}

/* `left` has what remains of each earlier step, as a ratio. A gain goes first to a step of its own size,
 * which it reverts, and otherwise to the latest ones. */
static void spend_gain(Series *series, size_t gain, double *left, const Thresholds *thresholds) {
    double ratio = 1 + series->change_points[gain].change.pct / 100;
    for (int exact = 1; exact >= 0; exact--)
        for (size_t i = gain; i--;) {
            ChangePoint *step = &series->change_points[i], net = *step;
            net.change.pct = 100 * (left[i] * ratio - 1);
            ChangeStatus status = change_status_of(series, &net, thresholds);
            if (step->cause != CAUSE_COMMIT || step->status != CHANGE_OPEN ||
                (exact && status != CHANGE_SMALL))
                continue;
            ratio = left[i] *= ratio;
            step->status = status == CHANGE_OPEN ? CHANGE_OPEN : CHANGE_FIXED;
            if (status != CHANGE_GAIN)
                return;
        }
}

/* Later points may move a step's estimate a little, and its mark stays with it. */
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

/* The point of `from`; or else of the last release, or of `since` if that is earlier. */
static size_t release_point(const History *history, const Series *series) {
    size_t first = MAX(series->first, 1) - 1, start = 0, release = 0,
           limit = history_place(history, series, MAX(series->end, DRIFT_POINTS + 1) - DRIFT_POINTS - 1);
    for (size_t place = 0; limit < history->ids.texts.count && place <= limit; place++)
        release = history->versions[place].tag ? place : release;
    while (start + 1 < series->end && history_place(history, series, start + 1) <= release)
        start++;
    return history->from ? first : history->since ? MIN(start, first) : start;
}

/* A drift that was marked is not counted again, and figures from before a change of model or machine say
 * nothing. */
static size_t drift_start(const History *history, const Series *series) {
    size_t start = release_point(history, series), marked = 0;
    for (const Mark *mark = history->marks; mark < history->marks + history->mark_count; mark++)
        for (size_t i = 0; mark->drift && series_has_mark(series, mark) && i < series->end; i++)
            if (mark->status == CHANGE_OPEN ||
                text_equal(history_id(history, history_source(history, series, i)), mark->version))
                marked = mark->status == CHANGE_OPEN ? 0 : i;
    for (const ChangePoint *change_point = series->change_points;
         change_point < series->change_points + series->change_point_count; change_point++)
        if (change_point->index < series->end && change_point->cause != CAUSE_COMMIT &&
            (!series->origin || change_point->cause >= CAUSE_MODEL))
            start = MAX(start, change_point->index);
    return MAX(start, marked);
}

static bool is_at_switch(const Series *series, size_t earliest, size_t latest) {
    for (const ChangePoint *change_point = series->change_points;
         change_point < series->change_points + series->change_point_count; change_point++)
        if (!change_point_is_the_codes(change_point) && change_point->earliest <= latest &&
            change_point->latest >= earliest)
            return true;
    return false;
}

/* Steps that are each under the threshold pass every gate too, and so belong to it. */
static void find_drift(const History *history, Series *series, const Thresholds *thresholds) {
    size_t start = drift_start(history, series), last = series->end - 1, points = series->end - start;
    double *values = xcalloc(points, sizeof *values), small = 1, small_variance = 0;
    for (size_t i = 0; i < points; i++)
        values[i] = series->points[start + i].value;
    Drift gradual = detect_drift(values, points);
    DetectedStep *steps = NULL;
    size_t count = detect_steps(values, points, &steps), smalls = 0;
    for (const DetectedStep *step = steps; step < steps + count; step++)
        if (change_status_of(series, &(ChangePoint){.before = step->before, .change.pct = step->change_pct},
                             thresholds) == CHANGE_SMALL &&
            !is_at_switch(series, start + step->earliest, start + step->latest)) {
            small *= 1 + step->change_pct / 100;
            small_variance += pow((step->high - step->low) / 2, 2);
            smalls++;
        }
    double pct = small * (100 + gradual.change_pct) - 100,
           reach = sqrt(pow((gradual.high - gradual.low) / 2, 2) + small_variance),
           before = quantile_of(values, MIN(points, LEVEL_POINTS), 0.5);
    ChangePoint drift = {CAUSE_DRIFT,
                         last,
                         start,
                         last,
                         before,
                         before * (1 + pct / 100),
                         .change = {pct, pct - reach, pct + reach}};
    drift.status = change_status_of(series, &drift, thresholds);
    if ((gradual.certain || smalls > 1) && fabs(pct) > reach && drift.status != CHANGE_SMALL)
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
            spend_gain(series, i, left, thresholds);
    }
    for (size_t i = 0; i < series->change_point_count; i++)
        apply_marks(history, series, &series->change_points[i]);
    free(left);
    find_drift(history, series, thresholds);
}
