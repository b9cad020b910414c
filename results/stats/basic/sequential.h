/* A t-test that is looked at after every new value, up to a number of looks that is fixed beforehand. The
 * chance of being wrong at any of them is the error asked for. The looks share most of it at one level. The
 * rest is kept for the final look, which the budget and not the data must choose: it decides the close cases.
 */
#pragma once

#include <stdbool.h>

#include "results/stats/basic/interval.h"

enum { FEWEST_ANALYSES = 3 };

/* How many values the first look needs. */
size_t sequential_first_analysis(size_t analyses);

/* How far from the estimate the true mean can lie on one side. Infinite before the first look. */
double sequential_reach(MeanEstimate estimate, size_t analyses, bool final, double error);

/* The looks to allow for when `expected` values fit the budget, since the pace may rise. */
size_t sequential_analyses_for(double expected);
/* The distance from a limit at which a mean is told from it with the chance `power`, given `count` values
 * with the standard deviation `spread`. */
double sequential_resolution(double spread, double count, double error, double power);
/* Its inverse: how many values that takes. Infinite if it is past a million. */
double sequential_count_needed(double spread, double distance, double error, double power);
