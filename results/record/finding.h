/* Something that the user should know: a cause of slowness, or a warning about the measurement. */
#pragma once

#include "common/formats/json.h"

/* It owns its texts, except for `code`. Secrets are already removed. */
typedef struct {
    const char *code;
    char *evidence; /* a clause, with no capital or full stop */
    char *remedy;   /* sentences */
    bool is_cause, proven;
    double cost_pct; /* the share of the time that it takes, or NaN */
    Strings quotes;  /* the lines of a log that it rests on */
} Finding;

/* Zeroed, it is empty. */
typedef struct {
    Finding *items;
    size_t count;
} Findings;

/* Copies it. One that is there already is not added again. */
void findings_add(Findings *findings, const Finding *finding);
/* Causes first, and the costliest of them first. */
void findings_sort(Findings *findings);
/* Adds the member "findings". */
void findings_to_json(const Findings *findings, cJSON *object);
void findings_release(Findings *findings);
