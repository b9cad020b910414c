#include "results/stats/changepoint/trend.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/change_status.h"
#include "results/stats/changepoint/detection.h"

/* How many points on each side of a change give its level, where the detector has not. */
enum { NEAR = 7 };
/* How far off the same machine is looked for. */
enum { FAR = 200 };

/* CAUSE_COMMIT if they were measured alike. */
static ChangeCause difference_of(const RunSource *a, const RunSource *b) {
    return !text_equal(a->model_key, b->model_key)       ? CAUSE_MODEL
           : !text_equal(a->machine_key, b->machine_key) ? CAUSE_MACHINE
           : !text_equal(a->driver, b->driver)           ? CAUSE_DRIVER
                                                         : CAUSE_COMMIT;
}

/* The median of the nearest points from `index` on, or before it, that were measured as `like` was; NaN if
 * there are too few. `like` may be NULL. */
static double level_beside(const History *history, const Series *series, size_t index, size_t limit,
                           const RunSource *like) {
    double values[NEAR];
    size_t count = 0;
    for (size_t step = 0; count < NEAR && step < MAX(index, limit) - MIN(index, limit); step++) {
        size_t at = limit > index ? index + step : index - 1 - step;
        if (!like || difference_of(like, history_source(history, series, at)) == CAUSE_COMMIT)
            values[count++] = series->points[at].value;
    }
    return count > (like ? 1 : 0) ? quantile_of(values, count, 0.5) : NAN;
}

static ChangeCause switch_within(const History *history, const Series *series,
                                 const ChangePoint *change_point) {
    ChangeCause cause = CAUSE_COMMIT;
    for (size_t i = change_point->earliest; cause == CAUSE_COMMIT && i <= change_point->latest; i++)
        cause = difference_of(history_source(history, series, i - 1), history_source(history, series, i));
    return cause;
}

/* A ratio can depend on the machine too. Where machines take turns, one that ran on both sides of a step,
 * with no commit's step between, tells whose it is. */
static bool shows_on_one_machine(const History *history, const Series *series,
                                 const ChangePoint *change_point) {
    size_t from = 0, end = series->count;
    for (const ChangePoint *other = series->change_points;
         other < series->change_points + series->change_point_count; other++)
        if (other->cause == CAUSE_COMMIT) {
            from = other < change_point ? other->index : from;
            end = other > change_point ? MIN(end, other->index) : end;
        }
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

static ChangePoint switch_at(const History *history, const Series *series, size_t index, ChangeCause cause) {
    double before = level_beside(history, series, index, 0, NULL),
           after = level_beside(history, series, index, series->count, NULL);
    return (ChangePoint){cause,
                         index,
                         index,
                         index,
                         before,
                         after,
                         .change = {after == before ? 0 : 100 * (after - before) / fabs(before), NAN, NAN}};
}

static int by_index(const void *a, const void *b) {
    size_t first = ((const ChangePoint *)a)->index, second = ((const ChangePoint *)b)->index;
    return (first > second) - (first < second);
}

/* In a tracked series, a switch that lasts is marked even where the ratio did not move. */
static void add_switches(const History *history, Series *series) {
    size_t steps = series->change_point_count;
    for (size_t index = 1; index < series->count; index++) {
        const RunSource *old = history_source(history, series, index - 1),
                        *new = history_source(history, series, index);
        ChangeCause cause = difference_of(old, new);
        bool lasts = cause != CAUSE_COMMIT;
        for (size_t step = 1; lasts && step < (size_t)2 * NEAR; step++)
            lasts = (index + step >= series->count ||
                     difference_of(old, history_source(history, series, index + step)) != CAUSE_COMMIT) &&
                    (step >= index ||
                     difference_of(new, history_source(history, series, index - 1 - step)) != CAUSE_COMMIT);
        for (const ChangePoint *change_point = series->change_points;
             lasts && change_point < series->change_points + steps; change_point++)
            lasts = change_point->cause == CAUSE_COMMIT || index < change_point->earliest ||
                    index > change_point->latest;
        if (lasts)
            *PUSH(series->change_points, series->change_point_count) =
                switch_at(history, series, index, cause);
    }
    if (series->change_point_count)
        qsort(series->change_points, series->change_point_count, sizeof *series->change_points, by_index);
}

/* The reference is measured beside every other point, so it cannot be an outlier, and counts as a level by
 * itself. */
static void find_steps(const History *history, Series *series) {
    size_t extra = series->count > 1 && series->origin &&
                           text_equal(series->origin, history_source(history, series, 0)->version)
                       ? 2
                       : 0;
    double *values = xcalloc(series->count + extra, sizeof *values);
    for (size_t i = 0; i < series->count + extra; i++)
        values[i] = series->points[MAX(i, extra) - extra].value;
    DetectedStep *steps = NULL;
    size_t count = detect_steps(values, series->count + extra, &steps);
    for (const DetectedStep *step = steps; step < steps + count; step++) {
        ChangePoint change_point = {CAUSE_COMMIT,
                                    MAX(step->index, extra + 1) - extra,
                                    MAX(step->earliest, extra + 1) - extra,
                                    MAX(step->latest, extra + 1) - extra,
                                    step->before,
                                    step->after,
                                    .change = {step->change_pct, step->low, step->high}};
        change_point.cause = switch_within(history, series, &change_point);
        *PUSH(series->change_points, series->change_point_count) = change_point;
    }
    for (ChangePoint *change_point = series->change_points; change_point < series->change_points + count;
         change_point++)
        if (change_point->cause != CAUSE_COMMIT && shows_on_one_machine(history, series, change_point))
            change_point->cause = CAUSE_COMMIT;
    add_switches(history, series);
    free(steps);
    free(values);
}

/* Whether `later` takes over where `earlier` ends. Two that ran side by side stay apart. */
static bool follows(const History *history, const Series *earlier, const Series *later) {
    if (!earlier->count || earlier->target != later->target || earlier->case_name != later->case_name ||
        earlier->metric != later->metric || !earlier->origin != !later->origin)
        return false;
    const RunSource *last = history_source(history, earlier, earlier->count - 1),
                    *first = history_source(history, later, 0);
    return (last->place < first->place ||
            (last->place == first->place && earlier->count > 1 && later->count > 1)) &&
           (difference_of(last, first) != CAUSE_COMMIT || earlier->origin != later->origin);
}

static void append(const History *history, Series *earlier, Series *later) {
    size_t seam = earlier->count;
    ChangeCause cause =
        difference_of(history_source(history, earlier, seam - 1), history_source(history, later, 0));
    for (size_t i = 0; i < later->count; i++)
        *PUSH(earlier->points, earlier->count) = later->points[i];
    *PUSH(earlier->change_points, earlier->change_point_count) =
        switch_at(history, earlier, seam, cause == CAUSE_COMMIT ? CAUSE_REFERENCE : cause);
    for (ChangePoint *change_point = later->change_points;
         change_point < later->change_points + later->change_point_count; change_point++) {
        change_point->index += seam;
        change_point->earliest += seam;
        change_point->latest += seam;
        *PUSH(earlier->change_points, earlier->change_point_count) = *change_point;
    }
    earlier->origin = later->origin;
    series_release(later);
}

/* `first` holds its first place while they are sorted. */
static int by_name_and_start(const void *first, const void *second) {
    const Series *a = first, *b = second;
    int order = strcmp(a->target, b->target);
    order = order ? order : strverscmp(a->case_name, b->case_name);
    order = order ? order : (int)a->metric - (int)b->metric;
    return order ? order : (a->first > b->first) - (a->first < b->first);
}

/* Keeps those that have points within the period. */
static void compact(History *history) {
    size_t kept = 0;
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        if (series->count && series->first < series->end)
            history->series[kept++] = *series;
        else
            series_release(series);
    history->series_count = kept;
}

static void join_series(History *history) {
    for (Series *series = history->series; series < history->series + history->series_count; series++) {
        series->first = series->count ? history_place(history, series, 0) : 0;
        series->end = SIZE_MAX;
    }
    compact(history);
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

static void find_period(const History *history, Series *series) {
    size_t from = string_table_find(&history->ids, history->from),
           to = string_table_find(&history->ids, history->to);
    series->first = series->end = 0;
    for (size_t i = 0; i < series->count; i++) {
        const RunSource *source = history_source(history, series, i);
        const char *date = history_date(history, source);
        bool placed = history_version(history, source) != NULL;
        bool begun = placed && history->from ? source->place > from
                                             : !history->since || strcmp(date, history->since) >= 0,
             over = placed && history->to ? source->place > to
                                          : history->until && strcmp(date, history->until) > 0;
        series->first = series->end ? series->first : i;
        series->end = begun && !over ? i + 1 : series->end;
    }
}

/* A step between two points counts for a release that lies between them. */
static bool is_in_period(const History *history, const Series *series, const ChangePoint *change_point) {
    return change_point->index >= series->first &&
           (change_point->index < series->end || (history->to && change_point->cause == CAUSE_COMMIT &&
                                                  history_place(history, series, change_point->earliest - 1) <
                                                      string_table_find(&history->ids, history->to)));
}

void trend_find(History *history, const Thresholds *thresholds) {
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        find_steps(history, series);
    join_series(history);
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        find_period(history, series);
    compact(history);
    for (Series *series = history->series; series < history->series + history->series_count; series++) {
        change_points_classify(history, series, thresholds);
        size_t kept = 0;
        for (const ChangePoint *change_point = series->change_points;
             change_point < series->change_points + series->change_point_count; change_point++)
            if (is_in_period(history, series, change_point))
                series->change_points[kept++] = *change_point;
        series->change_point_count = kept;
    }
}
