/* The report of `tokpace import`. It is written as the results come, since they may be too many to hold.
 *
 * Set `format` and `out` in a zeroed ImportReport. Call import_report_add for each table, and then either
 * import_report_finish or import_report_discard. */
#pragma once

#include "reports/render/page.h"
#include "results/record/summary_table.h"

typedef struct {
    const ReportFormat *format;
    Buf *out;
    Page page;
    size_t count; /* of the results so far */
    char first_run[sizeof((Run *)0)->id];
} ImportReport;

void import_report_add(ImportReport *report, const SummaryTable *summary);
/* `store_path` is NULL if nothing was to be saved. `added` is how many of the results were new to the
 * store. */
void import_report_finish(ImportReport *report, const Findings *findings, const char *store_path,
                          size_t added);
/* Leaves `out` empty. */
void import_report_discard(ImportReport *report);

/* Adds the members that say what an imported result measured: its target, case, model, parameters and
 * pairing. */
void summary_result_add_json(cJSON *object, const SummaryResult *entry);
