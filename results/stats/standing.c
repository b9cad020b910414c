#include "results/stats/standing.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/record/case.h"
#include "results/stats/changes.h"
#include "results/stats/interval.h"

/* A release needs this many points after it to show a drift, and this many give the level that it starts
 * from. */
enum { DRIFT_POINTS = 20, LEVEL_POINTS = 7 };

bool standing_covers(const History *history, const Series *series, const Shift *shift, const char *id,
                     size_t slack) {
    size_t first = MAX(shift->earliest, slack + 1) - slack,
           last = MIN(shift->latest + slack, series->count - 1), place = numbering_find(&history->ids, id);
    if (place != NOT_NUMBERED)
        return place > history_place(history, series, first - 1) &&
               place <= history_place(history, series, last);
    for (size_t i = first; i <= last; i++)
        if (text_equal(history_id(history, history_source(history, series, i)), id))
            return true;
    return false;
}

bool standing_is_marked_by(const Series *series, const Mark *mark) {
    return mark->target == series->target && mark->case_name == series->case_name &&
           mark->metric == series->metric;
}

/* A tracked series holds ratios, and a floor needs the figure itself. */
static double level_before(const Series *series, const Shift *shift) {
    return series->origin ? series->points[shift->earliest ? shift->earliest - 1 : 0].measured
                          : shift->before;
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
static Standing standing_of(const Series *series, const Shift *shift, const Thresholds *thresholds) {
    double pct = shift_slowdown(series, shift).pct;
    bool directed = series->metric < METRIC_COUNT && METRICS[series->metric].direction;
    return fabs(pct) < threshold_of(series, thresholds, level_before(series, shift)) ? STANDING_SMALL
           : pct < 0 && directed                                                     ? STANDING_GAIN
                                                                                     : STANDING_OPEN;
}

/* `left` has what remains of each earlier step, as a ratio. A gain goes first to a step of its own size,
 * which it reverts, and otherwise to the latest ones. */
static void spend_gain(Series *series, size_t gain, double *left, const Thresholds *thresholds) {
    double ratio = 1 + series->shifts[gain].change.pct / 100;
    for (int exact = 1; exact >= 0; exact--)
        for (size_t i = gain; i--;) {
            Shift *step = &series->shifts[i], net = *step;
            net.change.pct = 100 * (left[i] * ratio - 1);
            Standing standing = standing_of(series, &net, thresholds);
            if (step->cause != CAUSE_COMMIT || step->standing != STANDING_OPEN ||
                (exact && standing != STANDING_SMALL))
                continue;
            ratio = left[i] *= ratio;
            step->standing = standing == STANDING_OPEN ? STANDING_OPEN : STANDING_FIXED;
            if (standing != STANDING_GAIN)
                return;
        }
}

/* Later points may move a step's estimate a little, and its mark stays with it. */
static void apply_marks(const History *history, const Series *series, Shift *shift) {
    Standing found = shift->standing;
    for (const Mark *mark = history->marks;
         found != STANDING_GAIN && mark < history->marks + history->mark_count; mark++)
        if (!mark->drift && standing_is_marked_by(series, mark) &&
            standing_covers(history, series, shift, mark->version, 1)) {
            shift->standing = mark->standing == STANDING_OPEN ? found : mark->standing;
            shift->note = mark->standing == STANDING_OPEN ? NULL : mark->note;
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
        for (size_t i = 0; mark->drift && standing_is_marked_by(series, mark) && i < series->end; i++)
            if (mark->standing == STANDING_OPEN ||
                text_equal(history_id(history, history_source(history, series, i)), mark->version))
                marked = mark->standing == STANDING_OPEN ? 0 : i;
    for (const Shift *shift = series->shifts; shift < series->shifts + series->shift_count; shift++)
        if (shift->index < series->end && shift->cause != CAUSE_COMMIT &&
            (!series->origin || shift->cause >= CAUSE_MODEL))
            start = MAX(start, shift->index);
    return MAX(start, marked);
}

static bool is_at_switch(const Series *series, size_t earliest, size_t latest) {
    for (const Shift *shift = series->shifts; shift < series->shifts + series->shift_count; shift++)
        if (!shift_is_the_codes(shift) && shift->earliest <= latest && shift->latest >= earliest)
            return true;
    return false;
}

/* Steps that are each under the threshold pass every gate too, and so belong to it. */
static void find_drift(const History *history, Series *series, const Thresholds *thresholds) {
    size_t start = drift_start(history, series), last = series->end - 1, points = series->end - start;
    double *values = xcalloc(points, sizeof *values), small = 1, small_variance = 0;
    for (size_t i = 0; i < points; i++)
        values[i] = series->points[start + i].value;
    Drift gradual = changes_drift(values, points);
    ChangePoint *steps = NULL;
    size_t count = changes_find(values, points, &steps), smalls = 0;
    for (const ChangePoint *step = steps; step < steps + count; step++)
        if (standing_of(series, &(Shift){.before = step->before, .change.pct = step->change_pct},
                        thresholds) == STANDING_SMALL &&
            !is_at_switch(series, start + step->earliest, start + step->latest)) {
            small *= 1 + step->change_pct / 100;
            small_variance += pow((step->high - step->low) / 2, 2);
            smalls++;
        }
    double pct = small * (100 + gradual.change_pct) - 100,
           reach = sqrt(pow((gradual.high - gradual.low) / 2, 2) + small_variance),
           before = quantile_of(values, MIN(points, LEVEL_POINTS), 0.5);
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

void standing_judge(const History *history, Series *series, const Thresholds *thresholds) {
    double *left = xcalloc(series->shift_count, sizeof *left);
    for (size_t i = 0; i < series->shift_count; i++) {
        Shift *shift = &series->shifts[i];
        left[i] = 1 + shift->change.pct / 100;
        shift->standing = standing_of(series, shift, thresholds);
        if (shift->cause == CAUSE_COMMIT && shift->index < series->end &&
            shift_slowdown(series, shift).pct < 0)
            spend_gain(series, i, left, thresholds);
    }
    for (size_t i = 0; i < series->shift_count; i++)
        apply_marks(history, series, &series->shifts[i]);
    free(left);
    find_drift(history, series, thresholds);
}
