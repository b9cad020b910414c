/* Measures one case for `tokpace run`: on one target, or on several that take turns request by request. */
#pragma once

#include "harness/measure/running_target.h"

/* `sides` and `measurements` both have `count` elements. This appends samples to each measurement's only
 * result, within the case's own limits and within `budget_s` for each target (0 for no budget). Several
 * targets get the same requests in rotating order, and each is frozen while it waits. It is an error if they
 * do not fit in memory together.
 *
 * Where starting is cheap, the samples are spread over three starts of each target, further starts give the
 * load time an interval, and the targets are stopped at the end. Otherwise they are left running for the next
 * case. */
bool measure_interleaved(RunningTarget *sides, Measurement *measurements, size_t count, double budget_s,
                         Error *err);
