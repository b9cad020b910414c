/* A command's result as its JSON, which is what shards store and what one workflow hands to another. It may
 * be a stranger's, so nothing here trusts its shape. docs/gate.md lists the members. */
#pragma once

#include "reports/render/report.h"

typedef enum {
    OUTCOME_SKIPPED,
    OUTCOME_PASSED,
    OUTCOME_ACCEPTED,
    OUTCOME_UNSURE,
    OUTCOME_FAILED,
    OUTCOME_ERROR
} Outcome;

/* It is unsure only where that does not pass. */
Outcome outcome_of(const cJSON *result);
/* Whether the pull request's readers must be told: it does not pass, it passes though unsure, or the change
 * alters how its own side is built or started. */
bool outcome_is_news(const cJSON *result);
const char *outcome_name(Outcome outcome);
/* The exit status. */
int outcome_status(Outcome outcome);
/* What a row means for the result: passed, accepted, unsure, failed, or skipped if it does not decide. */
Outcome outcome_of_row(const cJSON *result, const cJSON *row);

/* One result from an array of the shards', in which a null is a missing one. */
cJSON *outcome_combine(const cJSON *parts);

/* The next four give a line for the caller to free. */
char *outcome_headline(const cJSON *result);
char *outcome_row_text(const cJSON *row);
char *outcome_culprit_text(const cJSON *culprit);
char *outcome_finding_text(const cJSON *finding);
/* The verdict first, then the table, the findings and the command. Detail is dropped until it fits `limit`
 * bytes. */
void report_outcome(const ReportFormat *format, const cJSON *result, size_t limit, Buf *out);
void report_junit(const cJSON *result, Buf *out);
