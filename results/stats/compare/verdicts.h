/* From a case's pairs to its verdicts. The same samples and method always give the same answer.
 *
 * `gated_rows` is always the sum of verdicts_gated_rows over the whole comparison, since all rows share one
 * chance of a false alarm. */
#pragma once

#include "results/record/run.h"

/* The chance of a false "slower" in a comparison. */
#define FALSE_ALARM_CHANCE 0.01
/* The part of a row's share of that which is kept for looks past the budget. */
#define OVERTIME_SHARE 0.1
/* What the guards of a suite of three cases add to its gated rows. */
#define USUAL_GUARD_ROWS 4.4
/* The chance that a row's upper bound is too low. It is not shared, because "same" needs every row: one
 * missed row is no likelier for there being more. */
#define MISS_CHANCE 0.05
/* The standard deviation between starts that is assumed where there was only one. */
#define ASSUMED_START_NOISE 0.02

/* The number of the case's gated rows. A guard that needs little of the error counts as a part of one. */
double verdicts_gated_rows(const Case *spec);
/* Fills in the rows. */
void verdicts_compute(Measurement *measurement, double gated_rows);
/* For a case that has ended: fills in how much longer each unsure row would take, and marks as unchecked each
 * guard that has too few values and shows no sign of a slowdown. */
void verdicts_finish(Measurement *measurement, double gated_rows);

/* Whether it is unsure, or a gain is likely but unproven. */
bool row_is_open(const MetricComparison *row);
/* Whether it has changed, by an amount that is not known yet to within about a sixth. */
bool row_is_imprecise(const MetricComparison *row);
