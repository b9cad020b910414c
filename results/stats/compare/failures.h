/* Takes failed requests into account in a comparison under load. A server that rejects some requests answers
 * the rest sooner, so its timings look better than they should. */
#pragma once

#include "results/record/run.h"

/* Call this once the other rows are computed. It makes each of them unsure that a side may have won by
 * failing requests, and it sets the row for failed_pct.
 *
 * That row is slower if head fails significantly more requests, at the level `alpha`. It is unsure if head
 * merely fails more, or if a gated row was made unsure. Its size is the growth in the number of requests
 * needed for one success. It is gated whenever any request has failed. */
void failures_verdicts(const Measurement *measurement, MetricComparison rows[METRIC_COUNT], double alpha);
