/* The wording for a comparison's guards. A guard is a row that checks for a fault other than plain slowness,
 * such as stalls, ageing, leaks or broken output. */
#pragma once

#include "results/record/run.h"

/* Appends a sentence that says what head does worse. Returns false, and appends nothing, if the row's metric
 * has no wording of its own. */
bool describe_guard(Buf *out, const Measurement *measurement, const MetricComparison *row);
/* Whether tables leave the row out. Every case has a row for broken output, which is shown only if it finds
 * some. */
bool guard_is_hidden(Metric metric, Verdict verdict);
/* An excerpt of both sides' output for each case, as a list of {"case", "base", "head", "defect"}. The caller
 * deletes it. */
cJSON *excerpts_json(const Run *run);
/* Quotes one excerpt of such a list: the first with a defect, or else the first. The list may be a
 * stranger's. */
void notes_add_excerpt(Strings *notes, const cJSON *excerpts);
