/* A one-sided group sequential t-test. It allows an interim analysis after every new value, up to a number of
 * analyses that is fixed beforehand. `alpha` is the chance that the bound is wrong at any of them.
 *
 * The alpha spending is as follows. All the analyses together spend 60% of alpha, each at the same nominal
 * level, as in Pocock's design. The final analysis also gets the other 40%, which lets it decide the close
 * cases. The budget must therefore choose which analysis is the final one, and never the data. */
#pragma once

#include <stdbool.h>

#include "results/stats/basic/interval.h"

/* No analysis gives a bound from fewer values than this, and no test is planned for fewer. */
enum { FEWEST_ANALYSES = 3 };

/* How many values the first interim analysis needs, in a test that is planned for `analyses`. */
size_t sequential_first_analysis(size_t analyses);
/* The half-width of the confidence interval: how far the true mean can lie from the estimate on one side. It
 * is infinite before the first analysis, and while `analyses` is 0. */
double sequential_half_width(MeanEstimate estimate, size_t analyses, bool final, double alpha);

/* How many analyses to plan for when `expected` values fit the budget. It adds a margin for a rising pace. */
size_t sequential_analyses_for(double expected);
/* The minimum detectable effect: how far from a limit the true mean must lie for the test to prove that with
 * the chance `power`, given `count` values whose standard deviation is `sd`. */
double sequential_detectable_effect(double sd, double count, double alpha, double power);
/* The inverse: the sample size that detects `effect`. It is infinite if it would be over a million. */
double sequential_count_needed(double sd, double effect, double alpha, double power);
