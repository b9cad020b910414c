/* Series of versions, each as a ratio to the series' first reference. A series is one case of one target and
 * model, on any machine. */
#pragma once

#include "results/record/track.h"
#include "results/store/store.h"

bool tracked_has(Store *store, const char *series, const char *version, bool *found, Error *err);
/* NaN if it is not stored. */
bool tracked_ratio(Store *store, const char *series, const char *version, Metric metric, double *ratio,
                   Error *err);
/* The one that was used last, to be freed, or NULL. */
bool tracked_reference(Store *store, const char *series, char **reference, Error *err);
/* Adds all of one version's points in a series, or none. */
bool tracked_add(Store *store, const char *series, const char *reference, const char *run_id,
                 const TrackPoint *points, size_t count, Error *err);
