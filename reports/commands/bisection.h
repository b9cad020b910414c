/* The report of `tokpace bisect`. */
#pragma once

#include "reports/render/format.h"
#include "results/record/bisection.h"

void report_bisection(const ReportFormat *format, const Bisection *bisection, Buf *out);
/* What report_bisection prints for --format json. The caller deletes it. */
cJSON *report_bisection_json(const Bisection *bisection);
