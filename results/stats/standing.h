/* What is to be done about the steps of a series, and whether it drifts besides. */
#pragma once

#include "common/record/history.h"

/* Sets each step's standing, with the marks applied, and adds a drift if there is one up to the period's end.
 */
void standing_judge(const History *history, Series *series, const Thresholds *thresholds);
/* Whether the step may have come with the version or run that has this id, give or take `slack` points. */
bool standing_covers(const History *history, const Series *series, const Shift *shift, const char *id,
                     size_t slack);
bool standing_is_marked_by(const Series *series, const Mark *mark);
