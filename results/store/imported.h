/* Imported figures, kept as runs that have no samples. */
#pragma once

#include "results/record/summary_table.h"
#include "results/store/store.h"

/* Puts the entries from `first` on into runs: neighbours share one if they have the same hardware and
 * version. A run's id is a hash of its entries, so the same results always get the same one. */
void imported_name_runs(SummaryTable *summary, size_t first);
/* Adds the runs that the store lacks, all or none, and counts their entries in `*added`. */
bool imported_save(Store *store, const SummaryTable *summary, size_t *added, Error *err);
