/* The report of `tokpace bisect`. */
#pragma once

#include "reports/render/format.h"
#include "results/record/bisection.h"

void report_bisection(const ReportFormat *format, const Bisection *bisection, Buf *out);
/* What report_bisection prints for --format json. The caller deletes it. */
cJSON *report_bisection_json(const Bisection *bisection);

/* Messages for while the bisection runs, which the caller frees. A culprit that `was_named` for another row
 * takes one line. */
char *bisection_step_text(const Bisection *bisection, const TakenStep *taken);
char *bisection_culprit_text(const Bisection *bisection, const Culprit *culprit, bool was_named);
