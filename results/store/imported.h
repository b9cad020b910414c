/* Stores imported figures, as runs that have no samples. */
#pragma once

#include "results/record/summary_table.h"
#include "results/store/store.h"

/* Groups the results from `first` on into runs. Neighbours share a run if they have the same hardware and
 * version. A run's id is a hash of its results, so importing them again gives the same id. */
void imported_name_runs(SummaryTable *summary, size_t first);
/* Adds the runs that the store lacks, all or none, and counts their results in `*added`. */
bool imported_save(Store *store, const SummaryTable *summary, size_t *added, Error *err);
