/* From the series as they are stored to what changed in them, and why. */
#pragma once

#include "results/record/history.h"

/* Puts the points in order, with one for each version. A target with no point in the lineage is ordered by
 * time, unless `only_on_branch`. Unless it `keeps_all`, e2e_ms is dropped where its parts are known. */
void trend_order(History *history, bool only_on_branch, bool keeps_all);
/* Then finds the changes, joins the series that follow each other on different machines or models, applies
 * the marks, and keeps what lies in the period. */
void trend_find(History *history, const Thresholds *thresholds);
