/* Gives each change point of a series its status, and detects gradual drift. */
#pragma once

#include "results/record/history.h"

/* Sets each change point's status, with the stored comparisons and the user's marks applied. Adds a drift if
 * the series has one up to the period's end. */
void change_points_classify(const History *history, Series *series, const Thresholds *thresholds);
/* The least slowdown in percent at which the change is a regression. */
double change_point_threshold(const Series *series, const ChangePoint *change_point,
                              const Thresholds *thresholds);
/* Open, small or a gain, by the change's size alone. If it is not known which way is better, any change over
 * the threshold is open. */
ChangeStatus change_status_by_size(const Series *series, const ChangePoint *change_point,
                                   const Thresholds *thresholds);
/* Whether the step may have come with the version or run that has this id, give or take `slack` points. */
bool change_point_covers(const History *history, const Series *series, const ChangePoint *change_point,
                         const char *id, size_t slack);
/* Whether the mark is on this series. */
bool series_has_mark(const Series *series, const Mark *mark);
