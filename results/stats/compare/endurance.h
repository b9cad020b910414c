/* Tests for stalls, total time, ageing and leaks. These are the rows of an endurance case, in which one start
 * of each side serves many paired requests. See "Endurance" in docs/internals/method.md. */
#pragma once

#include "results/record/run.h"

/* How often and for how long each side stalled. */
typedef struct {
    size_t requests, stalls[2];
    double longest_ms[2];
} StallCount;

/* Sets the row for each of `metrics`, which must be among the ENDURANCE_METRICS. `alphas` has each metric's
 * chance of a false alarm. */
void endurance_verdicts(const Measurement *measurement, MetricSet metrics, const double alphas[METRIC_COUNT],
                        MetricComparison rows[METRIC_COUNT]);
StallCount endurance_count_stalls(const Measurement *measurement, Metric metric);
