#include "results/stats/trend.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/record/case.h"
#include "results/stats/changes.h"
#include "results/stats/interval.h"

/* How many points on each side of a change give its level, where the detector has not. */
enum { NEAR = 7 };

static size_t place_at(const History *history, const Series *series, size_t index) {
    return history_source(history, series, index)->place;
}

/* CAUSE_COMMIT if they were measured alike. */
static Cause difference_of(const Source *a, const Source *b) {
    return !text_equal(a->model_key, b->model_key)       ? CAUSE_MODEL
           : !text_equal(a->machine_key, b->machine_key) ? CAUSE_MACHINE
           : !text_equal(a->driver, b->driver)           ? CAUSE_DRIVER
                                                         : CAUSE_COMMIT;
}

/* The median of the nearest points from `index` on, or before it, that were measured as `like` was; NaN if
 * there are too few. `like` may be NULL. */
static double level_beside(const History *history, const Series *series, size_t index, size_t limit,
                           const Source *like) {
    double values[NEAR];
    size_t count = 0;
    for (size_t step = 0; count < NEAR && step < MAX(index, limit) - MIN(index, limit); step++) {
        size_t at = limit > index ? index + step : index - 1 - step;
        if (!like || difference_of(like, history_source(history, series, at)) == CAUSE_COMMIT)
            values[count++] = series->points[at].value;
    }
    return count > (like ? 1 : 0) ? quantile_of(values, count, 0.5) : NAN;
}

/* A ratio can depend on the machine too. Where machines take turns, one that ran on both sides of a step
 * tells whose it is. Otherwise a switch within its range takes the blame. */
static Cause cause_of(const History *history, const Series *series, const Shift *shift, size_t from,
                      size_t end) {
    Cause cause = CAUSE_COMMIT;
    for (size_t i = MAX(shift->earliest, 1); cause == CAUSE_COMMIT && i <= shift->latest; i++)
        cause = difference_of(history_source(history, series, i - 1), history_source(history, series, i));
    for (size_t i = shift->index; cause != CAUSE_COMMIT && i < MIN(end, shift->index + NEAR); i++) {
        const Source *like = history_source(history, series, i);
        double moved = level_beside(history, series, shift->index, end, like) -
                       level_beside(history, series, shift->index, from, like);
        if (moved / (shift->after - shift->before) > 0.5)
            return CAUSE_COMMIT;
    }
    return cause;
}

static Shift switch_at(const History *history, const Series *series, size_t index, Cause cause) {
    double before = level_beside(history, series, index, 0, NULL),
           after = level_beside(history, series, index, series->count, NULL);
    return (Shift){cause,
                   index,
                   index,
                   index,
                   before,
                   after,
                   .change = {100 * (after - before) / fabs(before), NAN, NAN}};
}

static int by_index(const void *a, const void *b) {
    size_t first = ((const Shift *)a)->index, second = ((const Shift *)b)->index;
    return (first > second) - (first < second);
}

/* In a tracked series, a switch that lasts is marked even where the ratio did not move. */
static void add_switches(const History *history, Series *series) {
    size_t steps = series->shift_count;
    for (size_t index = 1; index < series->count; index++) {
        const Source *old = history_source(history, series, index - 1),
                     *new = history_source(history, series, index);
        Cause cause = difference_of(old, new);
        bool lasts = cause != CAUSE_COMMIT;
        for (size_t step = 1; lasts && step < (size_t)2 * NEAR; step++)
            lasts = (index + step >= series->count ||
                     difference_of(old, history_source(history, series, index + step)) != CAUSE_COMMIT) &&
                    (step >= index ||
                     difference_of(new, history_source(history, series, index - 1 - step)) != CAUSE_COMMIT);
        for (const Shift *shift = series->shifts; lasts && shift < series->shifts + steps; shift++)
            lasts = shift->cause == CAUSE_COMMIT || index < shift->earliest || index > shift->latest;
        if (lasts)
            *PUSH(series->shifts, series->shift_count) = switch_at(history, series, index, cause);
    }
    if (series->shift_count)
        qsort(series->shifts, series->shift_count, sizeof *series->shifts, by_index);
}

static double *values_of(const Series *series, size_t first, size_t end) {
    double *values = xcalloc(end - first, sizeof *values);
    for (size_t i = first; i < end; i++)
        values[i - first] = series->points[i].value;
    return values;
}

static void find_steps(const History *history, Series *series) {
    double *values = values_of(series, 0, series->count);
    ChangePoint *steps = NULL;
    size_t count = changes_find(values, series->count, &steps);
    for (size_t i = 0; i < count; i++) {
        const ChangePoint *step = &steps[i];
        Shift shift = {CAUSE_COMMIT,
                       step->index,
                       MAX(step->earliest, 1),
                       step->latest,
                       step->before,
                       step->after,
                       .change = {step->change_pct, step->low, step->high}};
        shift.cause = cause_of(history, series, &shift, i ? step[-1].index : 0,
                               i + 1 < count ? step[1].index : series->count);
        *PUSH(series->shifts, series->shift_count) = shift;
    }
    add_switches(history, series);
    free(steps);
    free(values);
}

/* Whether `later` takes over where `earlier` ends. Two that ran side by side stay apart. */
static bool follows(const History *history, const Series *earlier, const Series *later) {
    if (!earlier->count || earlier->target != later->target || earlier->case_name != later->case_name ||
        earlier->metric != later->metric || !earlier->origin != !later->origin)
        return false;
    const Source *last = history_source(history, earlier, earlier->count - 1),
                 *first = history_source(history, later, 0);
    return (last->place < first->place ||
            (last->place == first->place && earlier->count > 1 && later->count > 1)) &&
           (difference_of(last, first) != CAUSE_COMMIT || earlier->origin != later->origin);
}

static void append(const History *history, Series *earlier, Series *later) {
    size_t seam = earlier->count;
    Cause cause =
        difference_of(history_source(history, earlier, seam - 1), history_source(history, later, 0));
    for (size_t i = 0; i < later->count; i++)
        *PUSH(earlier->points, earlier->count) = later->points[i];
    *PUSH(earlier->shifts, earlier->shift_count) =
        switch_at(history, earlier, seam, cause == CAUSE_COMMIT ? CAUSE_REFERENCE : cause);
    for (Shift *shift = later->shifts; shift < later->shifts + later->shift_count; shift++) {
        shift->index += seam;
        shift->earliest += seam;
        shift->latest += seam;
        *PUSH(earlier->shifts, earlier->shift_count) = *shift;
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
        series->first = series->count ? place_at(history, series, 0) : 0;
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
    size_t from = numbering_find(&history->ids, history->from),
           to = numbering_find(&history->ids, history->to);
    series->first = series->end = 0;
    for (size_t i = 0; i < series->count; i++) {
        const Source *source = history_source(history, series, i);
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

bool trend_covers(const History *history, const Series *series, const Shift *shift, const char *id) {
    /* Later points may move the estimate a little. */
    size_t first = MAX(shift->earliest, 2) - 1, last = MIN(shift->latest + 1, series->count - 1),
           place = numbering_find(&history->ids, id);
    if (place != NOT_NUMBERED)
        return place > place_at(history, series, first - 1) && place <= place_at(history, series, last);
    for (size_t i = first; i <= last; i++)
        if (text_equal(history_id(history, history_source(history, series, i)), id))
            return true;
    return false;
}

bool trend_is_marked_by(const Series *series, const Mark *mark) {
    return mark->target == series->target && mark->case_name == series->case_name &&
           mark->metric == series->metric;
}

static double threshold_of(const Series *series, const Thresholds *thresholds, double level) {
    if (series->metric == METRIC_COUNT)
        return thresholds_general_pct(thresholds);
    Case spec = {.prompt_tokens = 1};
    if (series->metric == METRIC_PROMPT_TPS)
        case_set_name(&spec, series->case_name, &(Error){0});
    double cost = METRICS[series->metric].direction == HIGHER_IS_BETTER
                      ? 1000 * (double)spec.prompt_tokens / level
                      : level;
    return thresholds_pct(thresholds, series->metric, cost);
}

/* Where it is not known which way is better, any change needs a look. */
static Standing standing_of(const Series *series, const Shift *shift, const Thresholds *thresholds) {
    double pct = shift_slowdown(series, shift).pct;
    bool directed = series->metric < METRIC_COUNT && METRICS[series->metric].direction;
    return fabs(pct) < threshold_of(series, thresholds, shift->before) ? STANDING_SMALL
           : pct < 0 && directed                                       ? STANDING_GAIN
                                                                       : STANDING_OPEN;
}

/* It is fixed once later steps have together taken it back. */
static void judge_steps(const History *history, Series *series, const Thresholds *thresholds) {
    Shift *end = series->shifts + series->shift_count;
    for (Shift *shift = series->shifts; shift < end; shift++) {
        shift->standing = standing_of(series, shift, thresholds);
        Shift net = *shift;
        for (const Shift *later = shift + 1;
             shift->standing == STANDING_OPEN && later < end && later->index < series->end; later++) {
            net.change.pct = later->cause == CAUSE_COMMIT
                                 ? (100 + net.change.pct) * (100 + later->change.pct) / 100 - 100
                                 : net.change.pct;
            shift->standing =
                standing_of(series, &net, thresholds) == STANDING_OPEN ? STANDING_OPEN : STANDING_FIXED;
        }
        Standing found = shift->standing;
        for (const Mark *mark = history->marks; mark < history->marks + history->mark_count; mark++)
            if (found != STANDING_GAIN && !mark->drift && trend_is_marked_by(series, mark) &&
                trend_covers(history, series, shift, mark->version)) {
                shift->standing = mark->standing == STANDING_OPEN ? found : mark->standing;
                shift->note = mark->standing == STANDING_OPEN ? NULL : mark->note;
            }
    }
}

/* The point of the last release, or of the period's start if that is one. A drift that was marked is not
 * counted again, and figures from before a change of model or machine say nothing. */
static size_t drift_start(const History *history, const Series *series) {
    size_t start = history->from ? MAX(series->first, 1) - 1 : 0,
           last = place_at(history, series, series->end - 1), release = 0;
    for (size_t place = 0; !history->from && last < history->ids.texts.count && place < last; place++)
        release = history->versions[place].tag ? place : release;
    while (start + 1 < series->end && place_at(history, series, start + 1) <= release)
        start++;
    size_t marked = 0;
    for (const Mark *mark = history->marks; mark < history->marks + history->mark_count; mark++)
        for (size_t i = 0; mark->drift && trend_is_marked_by(series, mark) && i < series->end; i++)
            if (mark->standing == STANDING_OPEN ||
                text_equal(history_id(history, history_source(history, series, i)), mark->version))
                marked = mark->standing == STANDING_OPEN ? 0 : i;
    for (const Shift *shift = series->shifts; shift < series->shifts + series->shift_count; shift++)
        if (shift->index < series->end && shift->cause != CAUSE_COMMIT &&
            (!series->origin || shift->cause >= CAUSE_MODEL))
            start = MAX(start, shift->index);
    return MAX(start, marked);
}

/* Steps that are each under the threshold pass every gate too, and so belong to it. */
static void find_drift(const History *history, Series *series, const Thresholds *thresholds) {
    size_t start = drift_start(history, series), last = series->end - 1;
    double *values = values_of(series, start, series->end), small = 1, small_variance = 0;
    Drift gradual = changes_drift(values, series->end - start);
    ChangePoint *steps = NULL;
    size_t count = changes_find(values, series->end - start, &steps), smalls = 0;
    for (const ChangePoint *step = steps; step < steps + count; step++)
        if (standing_of(series, &(Shift){.before = step->before, .change.pct = step->change_pct},
                        thresholds) == STANDING_SMALL) {
            small *= 1 + step->change_pct / 100;
            small_variance += pow((step->high - step->low) / 2, 2);
            smalls++;
        }
    double pct = small * (100 + gradual.change_pct) - 100,
           reach = sqrt(pow((gradual.high - gradual.low) / 2, 2) + small_variance),
           before = level_beside(history, series, start, series->end, NULL);
    Shift drift = {CAUSE_DRIFT,
                   last,
                   start,
                   last,
                   before,
                   before * (1 + pct / 100),
                   .change = {pct, pct - reach, pct + reach}};
    drift.standing = standing_of(series, &drift, thresholds);
    if ((gradual.certain || smalls > 1) && fabs(pct) > reach && drift.standing != STANDING_SMALL)
        *PUSH(series->shifts, series->shift_count) = drift;
    free(steps);
    free(values);
}

void trend_find(History *history, const Thresholds *thresholds) {
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        find_steps(history, series);
    join_series(history);
    for (Series *series = history->series; series < history->series + history->series_count; series++)
        find_period(history, series);
    compact(history);
    for (Series *series = history->series; series < history->series + history->series_count; series++) {
        judge_steps(history, series, thresholds);
        find_drift(history, series, thresholds);
        size_t kept = 0;
        for (const Shift *shift = series->shifts; shift < series->shifts + series->shift_count; shift++)
            if (shift->index >= series->first && shift->index < series->end)
                series->shifts[kept++] = *shift;
        series->shift_count = kept;
    }
}
