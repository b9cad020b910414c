#include "results/stats/changepoint/trend.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/change_status.h"
#include "results/stats/changepoint/detection.h"
#include "results/stats/changepoint/suspected_steps.h"

/* The level on one side of a change is the median of this many points, where the detector has not
 * given it. */
enum { NEAR = 7 };
/* How many points away from a step we look for points of the same machine. */
enum { FAR = 200 };

/* How the setups of two sources differ: in the model, the machine or the driver. CAUSE_COMMIT if they
 * do not. */
static ChangeCause difference_of(const RunSource *a, const RunSource *b) {
    if (!text_equal(a->model_key, b->model_key))
        return CAUSE_MODEL;
    if (!text_equal(a->machine_key, b->machine_key))
        return CAUSE_MACHINE;
    return text_equal(a->driver, b->driver) ? CAUSE_COMMIT : CAUSE_DRIVER;
}

static bool same_setup(const RunSource *a, const RunSource *b) {
    return difference_of(a, b) == CAUSE_COMMIT;
}

/* The median of the points nearest to `index` in the direction of `limit`: from `index` on, or before it. If
 * `like` is not NULL, only points with its setup count. NaN if there are too few. */
static double level_beside(const History *history, const Series *series, size_t index, size_t limit,
                           const RunSource *like) {
    double values[NEAR];
    size_t count = 0;
    for (size_t step = 0; count < NEAR && step < MAX(index, limit) - MIN(index, limit); step++) {
        size_t at = limit > index ? index + step : index - 1 - step;
        if (!like || same_setup(like, history_source(history, series, at)))
            values[count++] = series->points[at].value;
    }
    return count > (like ? 1 : 0) ? quantile_of(values, count, 0.5) : NAN;
}

/* The first change of setup among the points where the step may lie, or CAUSE_COMMIT if there is none. */
static ChangeCause setup_change_within(const History *history, const Series *series,
                                       const ChangePoint *change_point) {
    ChangeCause cause = CAUSE_COMMIT;
    for (size_t i = change_point->earliest; cause == CAUSE_COMMIT && i <= change_point->latest; i++)
        cause = difference_of(history_source(history, series, i - 1), history_source(history, series, i));
    return cause;
}

/* A ratio can depend on the machine too, so a step that coincides with a change of machine is usually blamed
 * on that. But where machines take turns, one of them may have run on both sides of the step, with no other
 * commit's step in between. If that machine shows about the same step, the code caused it. */
static bool shows_on_one_machine(const History *history, const Series *series,
                                 const ChangePoint *change_point) {
    size_t from = 0, end = series->count;
    for (const ChangePoint *other = series->change_points;
         other < series->change_points + series->change_point_count; other++)
        if (other->cause == CAUSE_COMMIT && other < change_point)
            from = other->index;
        else if (other->cause == CAUSE_COMMIT && other > change_point)
            end = MIN(end, other->index);
    from = MAX(from + FAR, change_point->index) - FAR;
    end = MIN(end, change_point->index + FAR);
    for (size_t i = change_point->index; i < end; i++) {
        const RunSource *like = history_source(history, series, i);
        double moved = level_beside(history, series, change_point->index, end, like) -
                       level_beside(history, series, change_point->index, from, like);
        if (fabs(moved / (change_point->after - change_point->before) - 1) < 0.5)
            return true;
    }
    return false;
}

static ChangePoint setup_change_at(const History *history, const Series *series, size_t index,
                                   ChangeCause cause) {
    double before = level_beside(history, series, index, 0, NULL),
           after = level_beside(history, series, index, series->count, NULL);
    return (ChangePoint){.cause = cause,
                         .index = index,
                         .earliest = index,
                         .latest = index,
                         .before = before,
                         .after = after,
                         .change = {after == before ? 0 : 100 * (after - before) / fabs(before), NAN, NAN}};
}

static int by_index(const void *a, const void *b) {
    size_t first = ((const ChangePoint *)a)->index, second = ((const ChangePoint *)b)->index;
    return (first > second) - (first < second);
}

/* Whether the setup changes at `index` for good: the old one does not come back soon after, and the new one
 * was not there shortly before. */
static bool setup_changes_for_good(const History *history, const Series *series, size_t index) {
    const RunSource *old = history_source(history, series, index - 1),
                    *new = history_source(history, series, index);
    if (same_setup(old, new))
        return false;
    for (size_t step = 1; step < (size_t)2 * NEAR; step++) {
        if (index + step < series->count && same_setup(old, history_source(history, series, index + step)))
            return false;
        if (step < index && same_setup(new, history_source(history, series, index - 1 - step)))
            return false;
    }
    return true;
}

/* Whether one of the first `count` change points already blames the setup for a step around `index`. */
static bool is_blamed_on_setup(const Series *series, size_t count, size_t index) {
    for (size_t i = 0; i < count; i++) {
        const ChangePoint *step = &series->change_points[i];
        if (step->cause != CAUSE_COMMIT && index >= step->earliest && index <= step->latest)
            return true;
    }
    return false;
}

/* In a tracked series, a lasting change of setup gets a change point even if the ratio did not move. */
static void add_setup_changes(const History *history, Series *series) {
    size_t steps = series->change_point_count;
    for (size_t index = 1; index < series->count; index++) {
        if (!setup_changes_for_good(history, series, index) || is_blamed_on_setup(series, steps, index))
            continue;
        ChangeCause cause =
            difference_of(history_source(history, series, index - 1), history_source(history, series, index));
        *PUSH(series->change_points, series->change_point_count) =
            setup_change_at(history, series, index, cause);
    }
    if (series->change_point_count)
        qsort(series->change_points, series->change_point_count, sizeof *series->change_points, by_index);
}

static void find_steps(const History *history, Series *series, const Thresholds *thresholds) {
    /* The reference is measured beside every other point, so it cannot be an outlier. If the series starts
     * with it, two extra copies of that point make the detector take it for a level. */
    bool starts_with_reference = series->count > 1 && series->origin &&
                                 text_equal(series->origin, history_source(history, series, 0)->version);
    size_t extra = starts_with_reference ? 2 : 0;
    double *values = xcalloc(series->count + extra, sizeof *values);
    for (size_t i = 0; i < series->count + extra; i++)
        values[i] = series->points[MAX(i, extra) - extra].value;
    DetectedStep *steps = NULL;
    size_t count = detect_steps(values, series->count + extra, &steps);
    for (const DetectedStep *step = steps; step < steps + count; step++) {
        ChangePoint change_point = {.index = MAX(step->index, extra + 1) - extra,
                                    .earliest = MAX(step->earliest, extra + 1) - extra,
                                    .latest = MAX(step->latest, extra + 1) - extra,
                                    .before = step->before,
                                    .after = step->after,
                                    .change = {step->change_pct, step->low, step->high},
                                    .noise_chance = step->noise_chance};
        change_point.cause = setup_change_within(history, series, &change_point);
        *PUSH(series->change_points, series->change_point_count) = change_point;
    }
    for (ChangePoint *change_point = series->change_points; change_point < series->change_points + count;
         change_point++)
        if (change_point->cause != CAUSE_COMMIT && shows_on_one_machine(history, series, change_point))
            change_point->cause = CAUSE_COMMIT;
    suspected_steps_add(history, series, thresholds);
    add_setup_changes(history, series);
    free(steps);
    free(values);
}

/* Whether `later` takes over where `earlier` ends. Two series that ran side by side stay apart. */
static bool follows(const History *history, const Series *earlier, const Series *later) {
    if (!earlier->count || earlier->target != later->target || earlier->case_name != later->case_name ||
        earlier->metric != later->metric || !earlier->origin != !later->origin)
        return false;
    const RunSource *last = history_source(history, earlier, earlier->count - 1),
                    *first = history_source(history, later, 0);
    bool meets_at_one_version = last->place == first->place && earlier->count > 1 && later->count > 1;
    bool comes_after = last->place < first->place || meets_at_one_version;
    return comes_after && (!same_setup(last, first) || earlier->origin != later->origin);
}

/* Moves all of `later` to the end of `earlier`, with a change point where they meet. */
static void append(const History *history, Series *earlier, Series *later) {
    size_t seam = earlier->count;
    ChangeCause cause =
        difference_of(history_source(history, earlier, seam - 1), history_source(history, later, 0));
    for (size_t i = 0; i < later->count; i++)
        *PUSH(earlier->points, earlier->count) = later->points[i];
    *PUSH(earlier->change_points, earlier->change_point_count) =
        setup_change_at(history, earlier, seam, cause == CAUSE_COMMIT ? CAUSE_REFERENCE : cause);
    for (ChangePoint *change_point = later->change_points;
         change_point < later->change_points + later->change_point_count; change_point++) {
        change_point->index += seam;
        change_point->earliest += seam;
        change_point->latest += seam;
        *PUSH(earlier->change_points, earlier->change_point_count) = *change_point;
    }
    earlier->origin = later->origin;
    earlier->key = later->key;
    earlier->case_params = later->case_params;
    series_release(later);
}

/* During this sort, a series' `first` holds the place of its first point. */
static int by_name_and_start(const void *first, const void *second) {
    const Series *a = first, *b = second;
    int order = strcmp(a->target, b->target);
    order = order ? order : strverscmp(a->case_name, b->case_name);
    order = order ? order : (int)a->metric - (int)b->metric;
    return order ? order : (a->first > b->first) - (a->first < b->first);
}

/* Drops the series that have no point within the period. */
static void drop_empty_series(History *history) {
    size_t kept = 0;
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        if (series->count && series->first < series->end)
            history->series[kept++] = *series;
        else
            series_release(series);
    history->series_count = kept;
}

/* Sorts the series, and appends each to an earlier one that it follows, preferring one with the
 * same model. */
static void join_series(History *history) {
    for (Series *series = history->series; series < history->series + history->series_count; series++) {
        series->first = series->count ? history_place(history, series, 0) : 0;
        series->end = SIZE_MAX;
    }
    drop_empty_series(history);
    if (history->series_count)
        qsort(history->series, history->series_count, sizeof *history->series, by_name_and_start);
    for (Series *later = history->series; later < history->series + history->series_count; later++) {
        Series *best = NULL;
        for (Series *earlier = history->series; earlier < later; earlier++)
            if (follows(history, earlier, later) &&
                (!best || text_equal(history_source(history, earlier, earlier->count - 1)->model_key,
                                     history_source(history, later, 0)->model_key)))
                best = earlier;
        if (best)
            append(history, best, later);
    }
}

/* A point that has a version is judged by the versions at the period's ends, if those are given; any other by
 * its date. */
static bool point_is_in_period(const History *history, const RunSource *source, size_t from, size_t to) {
    const char *date = history_date(history, source);
    bool has_version = history_version(history, source) != NULL;
    bool after_start = has_version && history->from ? source->place > from
                                                    : !history->since || strcmp(date, history->since) >= 0;
    bool before_end = has_version && history->to ? source->place <= to
                                                 : !history->until || strcmp(date, history->until) <= 0;
    return after_start && before_end;
}

static void find_period(const History *history, Series *series) {
    size_t from = string_table_find(&history->ids, history->from),
           to = string_table_find(&history->ids, history->to);
    series->first = 0;
    series->end = 0;
    for (size_t i = 0; i < series->count; i++) {
        if (!series->end)
            series->first = i;
        if (point_is_in_period(history, history_source(history, series, i), from, to))
            series->end = i + 1;
    }
}

static bool change_is_in_period(const History *history, const Series *series,
                                const ChangePoint *change_point) {
    if (change_point->index < series->first)
        return false;
    if (change_point->index < series->end)
        return true;
    /* If the period ends at a release between two points, a step between those points may be part of that
     * release. */
    return history->to && change_point->cause == CAUSE_COMMIT &&
           history_place(history, series, change_point->earliest - 1) <
               string_table_find(&history->ids, history->to);
}

void trend_find(History *history, const Thresholds *thresholds) {
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        find_steps(history, series, thresholds);
    join_series(history);
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        find_period(history, series);
    drop_empty_series(history);
    for (Series *series = history->series; series < history->series + history->series_count; series++) {
        change_points_classify(history, series, thresholds);
        size_t kept = 0;
        for (const ChangePoint *change_point = series->change_points;
             change_point < series->change_points + series->change_point_count; change_point++)
            if (change_is_in_period(history, series, change_point))
                series->change_points[kept++] = *change_point;
        series->change_point_count = kept;
    }
}
