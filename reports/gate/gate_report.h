/* The reports of a gate's result: the page that becomes its comment, its job summary and its terminal output,
 * and JUnit XML. */
#pragma once

#include "reports/run/answer.h"
#include "results/gate/decision.h"

/* Each of these three returns one line, which the caller frees. */
char *gate_headline(const GateResult *result);
char *gate_row_text(const GateRow *row);
char *gate_acceptance_text(const GateResult *result);

/* Adds the page's first block: the headline, and unless the change simply passes, where it got worse and what
 * to do. */
void gate_add_answer(Page *page, const GateResult *result);

/* Appends the answer, the evidence and the command that reproduces the result. A page drops
 * detail until it fits in `limit` bytes; JSON is always whole. */
void report_gate(const ReportFormat *format, const GateResult *result, size_t limit, Buf *out);
void report_junit(const GateResult *result, Buf *out);
