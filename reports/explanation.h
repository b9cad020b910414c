#pragma once

#include "common/record/explanation.h"
#include "reports/report.h"

/* It has no secrets, and in Markdown no home paths either. */
void report_explanation(const ReportFormat *format, const Explanation *explanation, Buf *out);
