/* Stores what `track` measures: series of versions, each version as a ratio to the series' first reference. A
 * series is one case of one target and model, on any machine. */
#pragma once

#include "results/record/track.h"
#include "results/store/store.h"

bool tracked_has(Store *store, const char *series, const char *version, bool *found, Error *err);
/* Sets `*ratio` to NaN if that version and metric are not stored. */
bool tracked_ratio(Store *store, const char *series, const char *version, Metric metric, double *ratio,
                   Error *err);
/* Sets `*reference` to the reference that the series used last, to be freed, or to NULL if the series is
 * empty. */
bool tracked_reference(Store *store, const char *series, char **reference, Error *err);
/* Adds all of one version's points in a series, or none. */
bool tracked_add(Store *store, const char *series, const char *reference, const char *run_id,
                 const TrackPoint *points, size_t count, Error *err);
