/* Compares two targets on one case by alternating whole requests. See docs/measuring.md for the method. */
#pragma once

#include "harness/measure/side.h"
#include "results/stats/summary.h"

/* Appends pairs to the measurement's two results, and keeps its rows up to date, until every gated row is
 * decided or `budget_s` is spent. Sides that are too slow to restart are left running. */
bool measure_alternating(Side sides[2], Measurement *measurement, Judging judging, double budget_s,
                         Error *err);
