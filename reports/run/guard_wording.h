/* The words for a comparison's guards: the rows for stalls, ageing, leaks and broken output, the excerpts of
 * the output, and what was not checked. */
#pragma once

#include "results/record/run.h"

/* Appends a sentence that says what head does worse. False if the row needs no words of its own. */
bool describe_guard(Buf *out, const Measurement *measurement, const MetricComparison *row);
/* Whether a table leaves the row out: every case has one for broken output, which is news only if it fails.
 */
bool guard_is_hidden(Metric metric, Verdict verdict);
/* A list of {"case", "base", "head", "defect"}, for the caller to delete. */
cJSON *excerpts_json(const Run *run);
/* The lines that show the most telling of such a list, which may be a stranger's. */
void notes_add_excerpt(Strings *notes, const cJSON *excerpts);
