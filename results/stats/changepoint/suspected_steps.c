#include "results/stats/changepoint/suspected_steps.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/record/run.h"
#include "results/stats/basic/interval.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/changepoint/change_status.h"
#include "results/stats/changepoint/paired_check.h"
#include "results/stats/changepoint/piecewise.h"

/* A level is the median of up to LEVEL_POINTS, and the noise comes from up to NOISE_POINTS. */
enum { LEVEL_POINTS = 7, NOISE_POINTS = 30 };
/* The newest point is suspect if it is this many standard deviations from the level before it. */
static const double SUSPECT_SPREADS = 4;

/* The level of the last points from `first` up to `end`. Between two middle values, it is the better one. */
static double level_of(const Series *series, size_t first, size_t end) {
    double sign = METRICS[series->metric].direction == HIGHER_IS_BETTER ? -1 : 1, values[LEVEL_POINTS];
    size_t count = MIN(end - first, LEVEL_POINTS);
    for (size_t i = 0; i < count; i++)
        values[i] = sign * series->points[end - 1 - i].value;
    return sign * quantile_of(values, count, 0.5);
}

static ChangePoint step_between(size_t good, size_t bad, double before, double after) {
    return (ChangePoint){.index = bad,
                         .earliest = good + 1,
                         .latest = bad,
                         .before = before,
                         .after = after,
                         .change = {100 * (after / before - 1), -100, INFINITY},
                         .noise_chance = 1};
}

/* Whether the value has come over half of the way from the step's first level to its second. */
static bool is_past_half(const ChangePoint *step, double value) {
    return (value - step->before) / (step->after - step->before) > 0.5;
}

/* Moves the step back over the points of its range that are already on its second level. */
static void move_to_first_slow_point(const Series *series, ChangePoint *step) {
    while (step->index > step->earliest && is_past_half(step, series->points[step->index - 1].value))
        step->index--;
}

static void insert_step(Series *series, size_t at, ChangePoint step) {
    PUSH(series->change_points, series->change_point_count);
    memmove(series->change_points + at + 1, series->change_points + at,
            (series->change_point_count - 1 - at) * sizeof step);
    series->change_points[at] = step;
}

/* With further points the detector may lose a step that `track` has confirmed, or blame it on a change of
 * machine. It stays for as long as the series has not come back. */
static void keep_confirmed_step(Series *series, const SeriesComparison *comparison,
                                const Thresholds *thresholds) {
    size_t good = comparison->points[BASE], bad = comparison->points[HEAD],
           count = series->change_point_count;
    size_t next = 0;
    while (next < count && series->change_points[next].latest <= good)
        next++;
    ChangePoint *found = next < count ? &series->change_points[next] : NULL;
    double before = level_of(series, next ? MIN(series->change_points[next - 1].index, good) : 0, good + 1);
    ChangePoint step = step_between(good, bad, before,
                                    before * (1 + series_slowdown(series, comparison->slowdown).pct / 100));
    if (!(comparison->slowdown.low > 0) || change_status_by_size(series, &step, thresholds) != CHANGE_OPEN)
        return;
    if (found && found->earliest <= bad) {
        if (found->cause != CAUSE_MODEL && change_point_slowdown(series, found).pct > 0)
            found->cause = CAUSE_COMMIT;
        return;
    }
    move_to_first_slow_point(series, &step);
    if (is_past_half(&step, level_of(series, bad, found ? found->index : series->count)))
        insert_step(series, next, step);
}

/* The standard deviation of the points before the newest, as a log ratio. It is 0 if they are too few. */
static double recent_spread(const Series *series) {
    double logs[NOISE_POINTS];
    size_t count = MIN(series->count - 1, NOISE_POINTS);
    for (size_t i = 0; i < count; i++)
        logs[i] = log(series->points[series->count - 2 - i].value);
    return count > 2 ? spread_of_gaps(logs, count) : 0;
}

/* To the detector, one point is an outlier. But the next commit may be days away. */
static void add_newest_step(Series *series, const Thresholds *thresholds) {
    size_t count = series->change_point_count, last = series->count - 1;
    size_t first = count ? series->change_points[count - 1].latest : 0;
    if (first >= last)
        return;
    ChangePoint step = step_between(first, last, level_of(series, first, last), series->points[last].value);
    move_to_first_slow_point(series, &step);
    step.earliest = step.index;
    double move = log(step.after / step.before), spread = recent_spread(series);
    if (spread > 0) {
        double reach = t_upper_quantile(0.025, (double)MIN(last, NOISE_POINTS) - 1) * M_SQRT2 * spread;
        step.change.low = 100 * expm1(move - reach);
        step.change.high = 100 * expm1(move + reach);
    }
    if (fabs(move) > SUSPECT_SPREADS * spread &&
        change_status_by_size(series, &step, thresholds) == CHANGE_OPEN)
        insert_step(series, count, step);
}

void suspected_steps_add(const History *history, Series *series, const Thresholds *thresholds) {
    if (!series->origin || !series->count || !METRICS[series->metric].direction)
        return;
    SeriesComparisons comparisons = series_comparisons(history, series);
    for (size_t i = 0; i < comparisons.count; i++)
        if (comparisons.items[i].stored->of_step)
            keep_confirmed_step(series, &comparisons.items[i], thresholds);
    free(comparisons.items);
    add_newest_step(series, thresholds);
}
