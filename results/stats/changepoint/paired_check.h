/* Sets the stored paired comparisons of two versions against a series' change points. Both sides of such a
 * comparison ran at the same time, so the noise that wanders between a series' points is not in it. */
#pragma once

#include "results/record/history.h"

/* A comparison of a series' own target, case and metric, turned so that its base is the older version. */
typedef struct {
    const VersionComparison *stored;
    const char *ids[2];
    size_t places[2];
    size_t points[2]; /* the last point up to the base, and the first from the head on */
    Slowdown slowdown;
} SeriesComparison;

typedef struct {
    SeriesComparison *items;
    size_t count;
} SeriesComparisons;

/* Those whose versions both lie within the series, oldest first. The caller frees `items`. */
SeriesComparisons series_comparisons(const History *history, const Series *series);

/* Sets the change point's `check`, and its size if that confirms it. A drift is checked after the steps,
 * when those have their statuses. */
void paired_check_apply(const History *history, const Series *series, ChangePoint *change_point,
                        SeriesComparisons comparisons, double threshold_pct);
/* Whether `track` should compare across the change: it may be a regression, and nothing has settled that. */
bool paired_check_is_due(const ChangePoint *change_point);
/* The two points whose versions are the best to compare, to settle the change. */
void paired_check_choose_ends(const Series *series, const ChangePoint *change_point, size_t ends[2]);
/* Whether a comparison of the versions with these ids could both confirm and refute the change. */
bool paired_check_would_settle(const History *history, const Series *series, const ChangePoint *change_point,
                               const char *const ids[2]);
