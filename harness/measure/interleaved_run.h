/* Measures one case on one target, or on several that take turns. */
#pragma once

#include "harness/measure/running_target.h"

/* Appends samples to the one result of each side's measurement, within the case's limits and `budget_s` for
 * each side (0 for none). Several sides get the same requests in rotating order, and are frozen while they
 * wait. That fails if they do not fit in memory together.
 *
 * Where starting is cheap, the samples are spread over three starts of each target, more starts give load
 * time an interval, and the targets are stopped at the end. Otherwise they are left running for the
 * next case. */
bool measure_interleaved(RunningTarget *sides, Measurement *measurements, size_t count, double budget_s,
                         Error *err);
