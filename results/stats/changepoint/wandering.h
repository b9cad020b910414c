/* Asks whether noise that wanders could have made a change that a fit shows. The fit measures the noise
 * around its own pieces, so in a short series it takes a slow wave for a step between two quiet levels. These
 * tests take the noise to be independent errors on top of a random walk, in any proportion that the data
 * allow.
 *
 * Each gives about the chance that such noise alone makes so clear a change somewhere in the series. */
#pragma once

#include "results/stats/changepoint/detection.h"
#include "results/stats/changepoint/piecewise.h"

/* Sets the `noise_chance` of each step. They are the fit's, in order. */
void wandering_test_steps(const Piecewise *fit, DetectedStep *steps, size_t count);
/* The chance for the movement between those steps, after wandering_test_steps. */
double wandering_test_drift(const Piecewise *fit, const DetectedStep *steps, size_t count);
