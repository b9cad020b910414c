/* What a comparison of a target with itself says about the machine. */
#pragma once

#include "results/record/run.h"

/* Fills in each row's noise, for comparisons that get `budget_s` a case. The rows must be judged. */
void noise_assess(Measurement *measurement, double gated_rows, double budget_s);
/* The largest findable slowdown and threshold among the gated rows, or NaN if any is unknown. The threshold
 * leaves out rows whose floor is higher than the one that they need. */
Noise noise_of_run(const Run *run);
