/* The rows of an endurance case, in which one start of each side serves many paired requests. See
 * docs/method.md. */
#pragma once

#include "results/record/run.h"

/* How often and for how long each side stalled. */
typedef struct {
    size_t requests, stalls[2];
    double longest_ms[2];
} StallCount;

/* Sets the row for each of `metrics`, which are among the ENDURANCE_METRICS. `errors` has each metric's
 * chance of a false alarm. */
void endurance_verdicts(const Measurement *measurement, MetricSet metrics, const double errors[METRIC_COUNT],
                        MetricComparison rows[METRIC_COUNT]);
StallCount endurance_count_stalls(const Measurement *measurement, Metric metric);
