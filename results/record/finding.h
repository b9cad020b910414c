/* A finding is something that the user should know: a cause of slowness, or a warning about the measurement.
 */
#pragma once

#include "common/formats/json.h"

/* Within a Findings list, a finding owns its texts except for `code`, and they contain no secrets. */
typedef struct {
    const char *code;
    char *evidence;    /* a clause, with no capital or full stop */
    char *remedy;      /* sentences */
    bool is_cause;     /* false for a warning */
    bool proven;       /* false if it is only suspected */
    double cost_pct;   /* the percentage of the time that the cause takes, or NaN */
    Strings log_lines; /* the lines of a log that are its evidence */
} Finding;

/* A zeroed list is empty and valid. */
typedef struct {
    Finding *items;
    size_t count;
} Findings;

/* Adds a copy without secrets, unless the list has a finding with the same code and evidence. */
void findings_add(Findings *findings, const Finding *finding);
/* Puts causes before warnings, and the costliest cause first. */
void findings_sort(Findings *findings);
/* Adds the member "findings". */
void findings_to_json(const Findings *findings, cJSON *object);
void findings_release(Findings *findings);
