/* The report of one run of `run`, `compare` or `calibrate`. */
#pragma once

#include "reports/render/format.h"
#include "results/record/run.h"

typedef struct {
    const Run *run;
    const char *store_path; /* NULL if nothing was saved */
    const char *failure;    /* why the run ended early, or NULL; the cases that it finished are still shown */
} RunReport;

void report_run(const ReportFormat *format, const RunReport *report, Buf *out);
/* What report_run prints for --format json. The caller deletes it. */
cJSON *report_run_json(const RunReport *report);
