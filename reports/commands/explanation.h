#pragma once

#include "reports/render/report.h"
#include "results/record/explanation.h"

/* It has no secrets, and in Markdown no home paths either. */
void report_explanation(const ReportFormat *format, const Explanation *explanation, Buf *out);
