/* Measures one case on one target. */
#pragma once

#include "harness/measure/side.h"

/* Appends samples to the measurement's one result, within the case's limits and `budget_s` (0 for none).
 *
 * Where starting is cheap, the samples are spread over three starts of the target, which gives load time
 * and memory an interval too, and the target is stopped at the end. Otherwise it is left running for the
 * next case. */
bool measure_single(Side *side, Measurement *measurement, double budget_s, Error *err);
