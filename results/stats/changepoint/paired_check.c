#include "results/stats/changepoint/paired_check.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/record/run.h"

/* Noise can put a step this many points outside its range, and later points move the range a little. */
enum { SLACK = 2 };
/* A comparison that reaches more points than this beyond a step may hold other movement too. */
enum { FAR = 2 * SLACK };
/* A drift ends at the newest point. A comparison holds for it while it spans all but one such part of it. */
enum { DRIFT_PARTS = 4 };
/* `track` gives up on a change after this many comparisons that were unsure. */
enum { MOST_TRIES = 3 };

/* How much of a change lies between the two versions of a comparison, from the least telling to the most. */
typedef enum { SPANS_NOTHING, SPANS_PART, SPANS_FAR_MORE, SPANS_ALL } Coverage;

/* The place of the version in the series' order, or NOT_IN_TABLE. In a series that goes by time, only the
 * versions of its own points have one. */
static size_t place_of(const History *history, const Series *series, const char *id) {
    if (history_version(history, history_source(history, series, 0)))
        return string_table_find(&history->ids, id);
    for (size_t i = 0; id && i < series->count; i++)
        if (history_source(history, series, i)->version == id)
            return history_place(history, series, i);
    return NOT_IN_TABLE;
}

/* How many points lie before the place. */
static size_t points_before(const History *history, const Series *series, size_t place) {
    size_t low = 0, high = series->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (history_place(history, series, middle) < place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Fills in the comparison's places and points from its ids. Returns false unless both lie in the series. */
static bool locate(const History *history, const Series *series, SeriesComparison *comparison) {
    size_t base = place_of(history, series, comparison->ids[BASE]),
           head = place_of(history, series, comparison->ids[HEAD]);
    if (base == head || MIN(base, head) < history_place(history, series, 0) ||
        MAX(base, head) > history_place(history, series, series->count - 1))
        return false;
    *comparison =
        (SeriesComparison){comparison->stored,
                           {comparison->ids[base > head], comparison->ids[base < head]},
                           {MIN(base, head), MAX(base, head)},
                           {points_before(history, series, MIN(base, head) + 1) - 1,
                            points_before(history, series, MAX(base, head))},
                           base < head ? comparison->slowdown : slowdown_inverse(comparison->slowdown)};
    return true;
}

/* ttft_ms and prompt_tps measure the same time, and a comparison usually has a row for only one of them. */
static Metric canonical(Metric metric) {
    return metric == METRIC_PROMPT_TPS ? METRIC_TTFT_MS : metric;
}

SeriesComparisons series_comparisons(const History *history, const Series *series) {
    SeriesComparisons found = {0};
    for (size_t i = 0; series->count && i < history->comparison_count; i++) {
        const VersionComparison *stored = &history->comparisons[i];
        if (stored->target != series->target || stored->case_name != series->case_name ||
            stored->case_params != series->case_params ||
            canonical(stored->metric) != canonical(series->metric))
            continue;
        SeriesComparison comparison = {stored, .slowdown = stored->slowdown};
        for (size_t side = BASE; side <= HEAD; side++)
            comparison.ids[side] = place_of(history, series, stored->commits[side]) != NOT_IN_TABLE
                                       ? stored->commits[side]
                                       : stored->releases[side];
        if (locate(history, series, &comparison) &&
            stored->model_key == history_source(history, series, comparison.points[HEAD])->model_key)
            *PUSH(found.items, found.count) = comparison;
    }
    return found;
}

/* The first and the last point that may stand for the two levels of a step: no other step lies between. */
static void find_limits(const Series *series, const ChangePoint *step, size_t limits[2]) {
    limits[BASE] = 0;
    limits[HEAD] = series->count - 1;
    for (const ChangePoint *other = series->change_points;
         other < series->change_points + series->change_point_count; other++)
        if (other->cause == CAUSE_COMMIT && other->index < step->index)
            limits[BASE] = MIN(other->latest, step->earliest - 1);
        else if (other->cause == CAUSE_COMMIT && other->index > step->index)
            limits[HEAD] = MIN(limits[HEAD], MAX(other->earliest - 1, step->latest));
}

static bool is_on_level(const Series *series, const ChangePoint *step, size_t point, size_t side) {
    double level = side == BASE ? step->before : step->after;
    return fabs(series->points[point].value - level) < fabs(step->after - step->before) / 2;
}

static Coverage step_coverage(const History *history, const Series *series, const ChangePoint *step,
                              const SeriesComparison *comparison) {
    const size_t *points = comparison->points, *places = comparison->places;
    size_t good = step->earliest - 1, limits[2];
    if (points[BASE] >= step->latest || points[HEAD] <= good)
        return SPANS_NOTHING;
    find_limits(series, step, limits);
    if (points[BASE] < limits[BASE] || points[HEAD] > limits[HEAD] ||
        (points[BASE] + SLACK < good && !is_on_level(series, step, points[BASE], BASE)) ||
        (points[HEAD] > step->latest + SLACK && !is_on_level(series, step, points[HEAD], HEAD)))
        return SPANS_NOTHING;
    bool is_far = points[BASE] + FAR < good || points[HEAD] > step->latest + FAR;
    if (places[BASE] > history_place(history, series, good) ||
        places[HEAD] < history_place(history, series, step->latest))
        return is_far ? SPANS_NOTHING : SPANS_PART;
    return is_far ? SPANS_FAR_MORE : SPANS_ALL;
}

static Coverage coverage_of(const History *history, const Series *series, const ChangePoint *change_point,
                            const SeriesComparison *comparison) {
    if (change_point->cause == CAUSE_COMMIT)
        return step_coverage(history, series, change_point, comparison);
    size_t base = comparison->points[BASE], head = comparison->points[HEAD];
    size_t start = change_point->earliest, end = change_point->latest;
    bool spans_all = base == start && head <= end && head + (end - start) / DRIFT_PARTS >= end;
    return spans_all ? SPANS_ALL : SPANS_NOTHING;
}

static double divided(double pct, double by_pct) {
    return 100 * ((100 + pct) / (100 + by_pct) - 1);
}

/* A drift leaves out the steps over the threshold, so they are taken out of its comparison too. A step that
 * may be noise may also be nothing. */
static Slowdown without_steps(const History *history, const Series *series,
                              const SeriesComparison *comparison) {
    Slowdown rest = comparison->slowdown;
    for (const ChangePoint *step = series->change_points;
         step < series->change_points + series->change_point_count; step++) {
        if (step->cause != CAUSE_COMMIT || step->status == CHANGE_SMALL ||
            step->check.outcome == CHECK_REFUTED || step->index <= comparison->points[BASE] ||
            step->index > comparison->points[HEAD])
            continue;
        Slowdown size = change_point_slowdown(series, step);
        if (step->check.outcome != CHECK_CONFIRMED && !history_is_beyond_noise(history, step->noise_chance))
            size = (Slowdown){size.pct, fmin(size.low, 0), fmax(size.high, 0)};
        rest = (Slowdown){divided(rest.pct, size.pct), divided(rest.low, size.high),
                          divided(rest.high, size.low)};
    }
    return rest;
}

/* A change may be real on one kind of machine alone, so only a machine that has shown it can refute it. */
static bool machine_has_shown(const History *history, const Series *series, const ChangePoint *change_point,
                              const char *machine_key) {
    for (size_t i = change_point->earliest; i < series->count; i++)
        if (history_source(history, series, i)->machine_key == machine_key)
            return true;
    return false;
}

/* `paired` and `own` are turned so that the change is a growth. A comparison of a part of the change cannot
 * show that the whole is small, and one of far more counts only if it finds the same change or none. */
static CheckOutcome outcome_of(Slowdown paired, Slowdown own, double threshold_pct, Coverage coverage) {
    if (coverage == SPANS_FAR_MORE && paired.low > 0 && (paired.low > own.high || paired.high < own.low))
        return CHECK_NONE;
    if (verdict_of(paired, threshold_pct) == VERDICT_SLOWER)
        return CHECK_CONFIRMED;
    if (coverage == SPANS_PART)
        return CHECK_NONE;
    if (paired.low > 0 && paired.high < threshold_pct)
        return CHECK_CONFIRMED;
    return paired.high < fmin(threshold_pct, own.pct) ? CHECK_REFUTED : CHECK_UNSURE;
}

typedef struct {
    PairedCheck check;
    Coverage coverage;
    double width; /* of its interval, as a ratio */
} Judged;

static Judged judge(const History *history, const Series *series, const ChangePoint *change_point,
                    const SeriesComparison *comparison, double threshold_pct) {
    Coverage coverage = coverage_of(history, series, change_point, comparison);
    if (coverage == SPANS_NOTHING)
        return (Judged){0};
    Slowdown own = change_point_slowdown(series, change_point),
             paired = change_point->cause == CAUSE_DRIFT ? without_steps(history, series, comparison)
                                                         : comparison->slowdown;
    CheckOutcome outcome =
        own.pct > 0 ? outcome_of(paired, own, threshold_pct, coverage)
                    : outcome_of(slowdown_inverse(paired), slowdown_inverse(own), threshold_pct, coverage);
    if (outcome == CHECK_REFUTED &&
        !machine_has_shown(history, series, change_point, comparison->stored->machine_key))
        outcome = CHECK_UNSURE;
    PairedCheck check = {outcome, comparison->stored->run, comparison->ids[BASE], comparison->ids[HEAD],
                         .change = series_slowdown(series, paired)};
    return (Judged){check, coverage, (100 + paired.high) / (100 + paired.low)};
}

/* An answer comes before none, the better coverage before the worse, and then the narrower interval. */
static bool tells_more(const Judged *new, const Judged *old) {
    CheckOutcome own = MIN(new->check.outcome, CHECK_CONFIRMED),
                 other = MIN(old->check.outcome, CHECK_CONFIRMED);
    if (own != other || own == CHECK_NONE)
        return own > other;
    return new->coverage != old->coverage ? new->coverage > old->coverage : new->width <= old->width;
}

void paired_check_apply(const History *history, const Series *series, ChangePoint *change_point,
                        SeriesComparisons comparisons, double threshold_pct) {
    Judged best = {0};
    size_t tries = 0;
    for (size_t i = 0; i < comparisons.count; i++) {
        Judged judged = judge(history, series, change_point, &comparisons.items[i], threshold_pct);
        tries += judged.coverage == SPANS_ALL && comparisons.items[i].stored->by_track;
        if (tells_more(&judged, &best))
            best = judged;
    }
    change_point->check = best.check;
    change_point->check.tries = tries;
    if (best.check.outcome != CHECK_CONFIRMED)
        return;
    change_point->change = best.check.change;
    change_point->after = change_point->before * (1 + best.check.change.pct / 100);
}

bool paired_check_is_due(const ChangePoint *change_point) {
    return change_point_is_the_codes(change_point) &&
           (change_point->status == CHANGE_OPEN || change_point->status == CHANGE_DOUBTFUL) &&
           change_point->check.outcome != CHECK_CONFIRMED && change_point->check.tries < MOST_TRIES;
}

/* The ends lie a little outside the step's range, but not on a point that is off its level: that version may
 * have a change of its own. */
void paired_check_choose_ends(const Series *series, const ChangePoint *change_point, size_t ends[2]) {
    size_t good = change_point_last_good(change_point), bad = change_point->latest, limits[2];
    ends[BASE] = good;
    ends[HEAD] = bad;
    if (change_point->cause == CAUSE_DRIFT)
        return;
    find_limits(series, change_point, limits);
    for (size_t out = 1; out <= SLACK; out++) {
        if (good >= limits[BASE] + out && is_on_level(series, change_point, good - out, BASE))
            ends[BASE] = good - out;
        if (bad + out <= limits[HEAD] && is_on_level(series, change_point, bad + out, HEAD))
            ends[HEAD] = bad + out;
    }
}

bool paired_check_would_settle(const History *history, const Series *series, const ChangePoint *change_point,
                               const char *const ids[2]) {
    SeriesComparison comparison = {.ids = {ids[BASE], ids[HEAD]}};
    return locate(history, series, &comparison) &&
           coverage_of(history, series, change_point, &comparison) == SPANS_ALL;
}
