/* Turns the series as they are stored into a history of what changed in them, and why. Call trend_order, and
 * then trend_find. */
#pragma once

#include "results/record/history.h"

/* Puts each series' points in order, with one point for each version. A target that has no point among the
 * project's versions is ordered by time, unless `only_on_branch`. Unless `keeps_all`, e2e_ms is dropped for a
 * case that also has ttft_ms. */
void trend_order(History *history, bool only_on_branch, bool keeps_all);
/* Finds the changes, joins the series that follow each other on different machines or models, applies the
 * marks, and keeps what lies in the period. */
void trend_find(History *history, const Thresholds *thresholds);
