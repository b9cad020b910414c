/* What failed requests mean for a comparison under load. A server that sheds requests answers the rest
 * sooner, so its timings flatter it. */
#pragma once

#include "results/record/run.h"

/* Given the other rows: makes unsure each that a failing side would win, and sets the row for failed_pct.
 * That is slower if head fails more than `error` allows for, and unsure if it merely fails more or a row was
 * changed. Its size is the growth in requests for each one that succeeds. It is gated if any request failed.
 */
void failures_verdicts(const Measurement *measurement, MetricComparison rows[METRIC_COUNT], double error);
