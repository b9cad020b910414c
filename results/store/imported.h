/* Stores imported figures, as runs that have no samples. */
#pragma once

#include "results/record/summary_table.h"
#include "results/store/store.h"

/* Groups the results from `first` on into runs. Neighbours share a run if they have the same hardware and
 * version. A run's id is a hash of its results, so importing them again gives the same id. */
void imported_name_runs(SummaryTable *summary, size_t first);

/* Results are stored all or none: call imported_begin, then imported_add any number of times, and then
 * imported_end. */
bool imported_begin(Store *store, Error *err);
/* Adds the runs that the store lacks, and adds the count of their results to `*added`. The table must hold
 * whole runs. */
bool imported_add(Store *store, const SummaryTable *summary, size_t *added, Error *err);
/* Commits if `ok`, and otherwise rolls back. Returns whether it committed. */
bool imported_end(Store *store, bool ok, Error *err);
