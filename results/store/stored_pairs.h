/* The slowdown of each single pair of requests in a stored comparison, computed again from its samples. */
#pragma once

#include "results/store/store.h"

typedef struct {
    double *pct; /* in the order of measuring; the caller frees them */
    size_t count;
} PairSlowdowns;

/* A pair is left out if either of its requests lacks the metric. There are no pairs for a case under load, or
 * for a metric other than the REQUEST_TIMINGS. */
bool stored_pairs_read(Store *store, const char *run_id, size_t case_no, Metric metric, PairSlowdowns *pairs,
                       Error *err);
