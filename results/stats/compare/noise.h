/* Estimates a machine's noise from a comparison of a target with itself, as `tokpace calibrate` makes, and
 * from that the smallest slowdown and threshold that the machine can resolve. */
#pragma once

#include "results/record/run.h"

/* Fills in each row's noise, for future comparisons that get `budget_s` for each case. The rows must already
 * be computed. */
void noise_assess(Measurement *measurement, double gated_rows, double budget_s);
/* The largest `findable_pct` and `threshold_pct` among the gated rows, or NaN if any is unknown. A row does
 * not count towards the threshold if its floor already gives it as much as it needs. */
Noise noise_of_run(const Run *run);
