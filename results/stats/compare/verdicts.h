/* Computes a case's rows, with their intervals and verdicts, from its pairs. The same samples and Method
 * always give the same rows. See "The test" in docs/internals/method.md.
 *
 * The gated rows of a whole comparison divide one alpha among them (a Bonferroni correction). So `gated_rows`
 * is always the sum of verdicts_gated_rows over all of the comparison's cases. */
#pragma once

#include "results/record/run.h"

/* The family-wise alpha: the chance of any false "slower" or "broken" in a comparison. */
#define FALSE_ALARM_CHANCE 0.01
/* The fraction of each row's alpha that is kept for the analyses in overtime. */
#define OVERTIME_ALPHA_FRACTION 0.1
/* What the guards and the guard cases of the default suite add to its `gated_rows`. */
#define USUAL_GUARD_ROWS 6.0
/* The chance that a row's upper bound is too low. The rows do not divide this among them: the verdict "same"
 * needs every row to be "same", so more rows do not make a given slowdown likelier to be missed. */
#define MISS_CHANCE 0.05
/* Where a side was started only once, its speed is assumed to vary between starts with this relative standard
 * deviation. */
#define ASSUMED_START_NOISE 0.02

/* The number of the case's gated rows. A guard that needs only a little alpha counts as a fraction of a row.
 */
double verdicts_gated_rows(const Case *spec);
/* Fills in the measurement's rows from its samples so far. */
void verdicts_compute(Measurement *measurement, double gated_rows);
/* For a case that has ended. It estimates how much longer each unsure row would have taken. A guard that has
 * too few values for an interval, and shows no sign of a slowdown, becomes unchecked instead of unsure. */
void verdicts_finish(Measurement *measurement, double gated_rows);

/* How much longer an unsure row of timings should take to get a verdict. It may be infinite. */
double row_more_s(const Measurement *measurement, const MetricComparison *row, double gated_rows);
/* Whether more pairs could change the row's verdict: it is unsure, or it looks faster without proof. */
bool row_is_open(const MetricComparison *row);
/* Whether the row has changed by an amount that is not yet known well. That is so while the half-width of its
 * 95% interval exceeds both a seventh of the change and the threshold. */
bool row_is_imprecise(const MetricComparison *row);
