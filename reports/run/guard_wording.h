/* The wording for a comparison's guards. A guard is a row that checks for a fault other than plain slowness,
 * such as stalls, ageing, leaks or broken output. */
#pragma once

#include "reports/render/change.h"
#include "results/record/run.h"

Change row_change(const Measurement *measurement, const MetricComparison *row);
/* Appends a sentence, with no capital, that says what head does worse. Returns false, and appends nothing, if
 * the row's metric has no wording of its own. */
bool describe_guard(Buf *out, const Measurement *measurement, const MetricComparison *row);
/* An excerpt of both sides' output for each case, as a list of {"case", "base", "head", "defect"}. The caller
 * deletes it. */
cJSON *excerpts_json(const Run *run);
/* A sentence that quotes one excerpt of such a list: the first with a defect, or else the first unless
 * `only_defect`. It is NULL if there is none, and the caller frees it. The list may be a stranger's. */
char *excerpt_text(const cJSON *excerpts, bool only_defect);
