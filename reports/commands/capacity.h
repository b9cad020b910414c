/* The report of `tokpace capacity`, as a page or as JSON. */
#pragma once

#include "reports/run/run_report.h"
#include "results/record/capacity.h"

void report_capacity(const ReportFormat *format, const RunReport *report, const Capacity *searches,
                     size_t count, Buf *out);
