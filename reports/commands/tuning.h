/* The report of `tokpace tune`. */
#pragma once

#include "reports/run/run_report.h"
#include "results/record/tuning.h"

/* The tuning must have a ranking. If the run did not finish, that ranking is shown and no best is named. */
void report_tuning(const ReportFormat *format, const RunReport *report, const Tuning *tuning, Buf *out);

/* The two functions below are shared by the page and the JSON. */
cJSON *tuning_json(const RunReport *report, const Tuning *tuning);
/* A line for sh that starts the target with its settings, or NULL if it has no command. The caller frees
 * it. */
char *tuning_start_command(const TargetInfo *info);
