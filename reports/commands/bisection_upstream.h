/* The parts of a bisection's report that lead on to the engine's makers: further searches, and a bug report.
 */
#pragma once

#include "reports/render/page.h"
#include "results/record/bisection.h"

/* Appends each culprit's further searches. A command is never wrapped, so that it can be copied. */
void bisection_add_next_steps(const Bisection *bisection, const ReportFormat *format, Buf *out);
/* Adds the culprits, their causes, the set-up and the commands that show them again. */
void bisection_add_bug_report(Page *page, const Bisection *bisection);
