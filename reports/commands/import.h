/* The report of `tokpace import`. */
#pragma once

#include "reports/render/format.h"
#include "results/record/summary_table.h"

/* `store_path` is NULL if nothing was to be saved. `added` is how many of the results were new to
 * the store. */
void report_import(const ReportFormat *format, const SummaryTable *summary, const char *store_path,
                   size_t added, Buf *out);

/* Adds the members that say what an imported result measured: its target, case, model, parameters and
 * pairing. */
void summary_result_add_json(cJSON *object, const SummaryResult *entry);
