/* Reading the history: what `track` stored, and the figures of `run` and `import`. */
#pragma once

#include "results/record/history.h"
#include "results/store/store.h"

/* An empty list lets everything through. A target matches by its name alone too. */
typedef struct {
    Strings targets, cases;
    MetricSet metrics;
    MetricSet tracked_metrics; /* further ones, of which only tracked series pass */
} SeriesFilter;

/* Adds the sources, oldest first; the marks; and a series for each model and, unless it is tracked, each
 * machine and driver. Their points are in no order, and a tracked one's values are ratios of the figure. */
bool series_read(Store *store, const SeriesFilter *filter, History *history, Error *err);
/* Adds all of them, or none. */
bool series_add_marks(Store *store, const Mark *marks, size_t count, Error *err);
