/* Imported figures, and their comparison. The JSON members are a contract. */
#pragma once

#include "reports/render/report.h"
#include "results/stats/compare/unpaired.h"

/* `store_path` is NULL if nothing was to be saved. `added` of the entries were new to the store. */
void report_import(const ReportFormat *format, const SummaryTable *summary, const char *store_path,
                   size_t added, Buf *out);
/* `names` are the two sides as the user wrote them. */
void report_unpaired(const ReportFormat *format, const Unpaired *result, char *const names[2], Buf *out);

/* For those two: the target, the case, the model and the parameters; and the findings, either way. */
void summary_result_add_json(cJSON *object, const SummaryResult *entry);
