#include "results/stats/changepoint/change_status.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/case.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/detection.h"
#include "results/stats/changepoint/paired_check.h"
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

double change_point_threshold(const Series *series, const ChangePoint *change_point,
                              const Thresholds *thresholds) {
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
    double level = level_before(series, change_point);
    return thresholds_pct(thresholds, series->metric,
                          metric_cost(series->metric, level, (double)spec.prompt_tokens));
}

ChangeStatus change_status_by_size(const Series *series, const ChangePoint *change_point,
                                   const Thresholds *thresholds) {
    double pct = change_point_slowdown(series, change_point).pct;
    bool directed = series->metric < METRIC_COUNT && METRICS[series->metric].direction;
    if (fabs(pct) < change_point_threshold(series, change_point, thresholds))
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
        ChangeStatus status = change_status_by_size(series, &net, thresholds);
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

/* A movement in percent, with the square of its interval's half-width, and the part of it that is beyond
 * noise. */
typedef struct {
    double pct, squared_reach, sure_pct, noise_chance;
} Movement;

static void add_movement(const History *history, Movement *sum, Slowdown change, double noise_chance) {
    sum->pct += change.pct + sum->pct * change.pct / 100;
    sum->squared_reach += pow((change.high - change.low) / 2, 2);
    if (!history_is_beyond_noise(history, noise_chance))
        return;
    sum->sure_pct += change.pct + sum->sure_pct * change.pct / 100;
    sum->noise_chance = fmax(sum->noise_chance, noise_chance);
}

/* The drift is the gradual movement together with the steps that are each under the threshold, since no gate
 * would stop those either. Returns whether the series has one. */
static bool find_drift(const History *history, const Series *series, const Thresholds *thresholds,
                       ChangePoint *drift) {
    size_t start = drift_start(history, series), last = series->end - 1, points = series->end - start;
    double *values = xcalloc(points, sizeof *values);
    for (size_t i = 0; i < points; i++)
        values[i] = series->points[start + i].value;
    Drift gradual = detect_drift(values, points);
    Movement sum = {0};
    add_movement(history, &sum, (Slowdown){gradual.change_pct, gradual.low, gradual.high},
                 gradual.noise_chance);
    DetectedStep *steps = NULL;
    size_t count = detect_steps(values, points, &steps), small_steps = 0;
    for (const DetectedStep *step = steps; step < steps + count; step++) {
        ChangePoint own = {.before = step->before, .change = {step->change_pct, step->low, step->high}};
        if (change_status_by_size(series, &own, thresholds) != CHANGE_SMALL ||
            setup_changed_within(series, start + step->earliest, start + step->latest))
            continue;
        add_movement(history, &sum, own.change, step->noise_chance);
        small_steps++;
    }
    double reach = sqrt(sum.squared_reach), before = quantile_of(values, MIN(points, LEVEL_POINTS), 0.5);
    *drift = (ChangePoint){.cause = CAUSE_DRIFT,
                           .index = last,
                           .earliest = start,
                           .latest = last,
                           .before = before,
                           .after = before * (1 + sum.pct / 100),
                           .change.pct = sum.sure_pct};
    ChangeStatus of_sure_part = change_status_by_size(series, drift, thresholds);
    drift->change = (Slowdown){sum.pct, sum.pct - reach, sum.pct + reach};
    ChangeStatus status = change_status_by_size(series, drift, thresholds);
    drift->noise_chance = of_sure_part == status && sum.sure_pct != 0 ? sum.noise_chance : 1;
    free(steps);
    free(values);
    return (gradual.certain || small_steps > 1) && fabs(sum.pct) > reach && status != CHANGE_SMALL;
}

/* Gives the change point its check, and then the status that follows from that and its size. */
static void check_and_size(const History *history, const Series *series, ChangePoint *change_point,
                           SeriesComparisons comparisons, const Thresholds *thresholds) {
    if (change_point_is_the_codes(change_point))
        paired_check_apply(history, series, change_point, comparisons,
                           change_point_threshold(series, change_point, thresholds));
    change_point->status = change_status_by_size(series, change_point, thresholds);
}

/* A comparison that was unsure still casts doubt if it found less than the series does. */
static bool is_doubtful(const History *history, const Series *series, const ChangePoint *change_point) {
    const PairedCheck *check = &change_point->check;
    if (check->outcome == CHECK_CONFIRMED)
        return false;
    return !history_is_beyond_noise(history, change_point->noise_chance) ||
           (check->outcome == CHECK_UNSURE &&
            series_slowdown(series, check->change).high < change_point_slowdown(series, change_point).low);
}

static void apply_doubt(const History *history, const Series *series, ChangePoint *change_point) {
    if (!change_point_is_the_codes(change_point) || change_point->status == CHANGE_FIXED)
        return;
    if (change_point->check.outcome == CHECK_REFUTED)
        change_point->status = CHANGE_REFUTED;
    else if (change_point->status == CHANGE_OPEN && is_doubtful(history, series, change_point))
        change_point->status = CHANGE_DOUBTFUL;
}

/* Doubt comes after the gains. When noise that made a false step falls back, that gain then goes to the false
 * step, and does not fix a real one. */
void change_points_classify(const History *history, Series *series, const Thresholds *thresholds) {
    SeriesComparisons comparisons = series_comparisons(history, series);
    double *left = xcalloc(series->change_point_count, sizeof *left);
    for (size_t i = 0; i < series->change_point_count; i++) {
        ChangePoint *change_point = &series->change_points[i];
        check_and_size(history, series, change_point, comparisons, thresholds);
        left[i] = 1 + change_point->change.pct / 100;
        if (change_point->cause == CAUSE_COMMIT && change_point->index < series->end &&
            change_point->check.outcome != CHECK_REFUTED &&
            change_point_slowdown(series, change_point).pct < 0)
            apply_gain(series, i, left, thresholds);
    }
    for (size_t i = 0; i < series->change_point_count; i++) {
        apply_doubt(history, series, &series->change_points[i]);
        apply_marks(history, series, &series->change_points[i]);
    }
    ChangePoint drift;
    if (find_drift(history, series, thresholds, &drift)) {
        check_and_size(history, series, &drift, comparisons, thresholds);
        apply_doubt(history, series, &drift);
        *PUSH(series->change_points, series->change_point_count) = drift;
    }
    free(left);
    free(comparisons.items);
}
