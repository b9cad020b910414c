/* Reading the history: what `track` stored, and the figures of `run` and `import`. */
#pragma once

#include "results/record/history.h"
#include "results/store/store.h"

/* An empty list lets everything through. A target matches by its whole label, or by the start of the label up
 * to a comma. */
typedef struct {
    Strings targets, cases;
    MetricSet metrics;
    MetricSet tracked_metrics; /* further metrics, which pass only in tracked series */
} SeriesFilter;

/* Adds the sources, oldest first, the marks, the comparisons of versions and the series to `history`. Each
 * model has a series of its own, and so has each machine and driver unless the series is tracked. The points
 * are in no order. In a tracked series their values are ratios to the first reference. */
bool series_read(Store *store, const SeriesFilter *filter, History *history, Error *err);
/* Adds all the marks, or none. */
bool series_add_marks(Store *store, const Mark *marks, size_t count, Error *err);
