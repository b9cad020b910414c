/* What is to be done about the steps of a series, and whether it drifts besides. */
#pragma once

#include "results/record/history.h"

/* Sets each step's standing, with the marks applied, and adds a drift if there is one up to the period's end.
 */
void change_points_classify(const History *history, Series *series, const Thresholds *thresholds);
/* Whether the step may have come with the version or run that has this id, give or take `slack` points. */
bool change_point_covers(const History *history, const Series *series, const ChangePoint *change_point,
                         const char *id, size_t slack);
bool series_has_mark(const Series *series, const Mark *mark);
