/* Renders what `tokpace explain` found. Other programs read the JSON, so its members must not change. */
#pragma once

#include "reports/render/format.h"
#include "results/record/explanation.h"

/* The report has no secrets. Markdown is meant for pasting into a bug report, so it has no home paths either.
 */
void report_explanation(const ReportFormat *format, const Explanation *explanation, Buf *out);
