/* A finding is something that the user should know: a cause of slowness, a tip, or a warning about the
 * measurement. In a comparison, only what explains the difference between the sides is a cause. */
#pragma once

#include "common/formats/json.h"

/* Outside a comparison, a finding is about neither. */
typedef enum { ABOUT_NEITHER, ABOUT_DIFFERENCE, ABOUT_BOTH } About;

/* How much of one row of a comparison a cause accounts for. */
typedef struct {
    char case_name[96], metric[32]; /* empty if the finding is no such cause */
    double pct;                     /* of the difference; NaN if that was not measured */
    double unexplained_pct;         /* what all the causes together leave of it */
} Share;

/* Within a Findings list, a finding owns its texts except for `code`, and they contain no secrets. */
typedef struct {
    const char *code;
    char *evidence;    /* a clause, with no capital or full stop */
    char *remedy;      /* sentences */
    bool is_cause;     /* false for a tip or a warning */
    bool proven;       /* false if it is only suspected */
    double cost_pct;   /* the percentage of the time that the cause takes, or NaN */
    Strings log_lines; /* the lines of a log that are its evidence */
    bool is_tip;       /* it slows a side of a comparison, or both, but is not known to set them apart */
    About about;
    Share share;
} Finding;

/* A zeroed list is empty and valid. */
typedef struct {
    Finding *items;
    size_t count;
} Findings;

/* "difference", "both", or NULL. */
const char *about_name(About about);
/* `name` may be anything, or NULL. */
About about_parse(const char *name);
/* Either name may be NULL, and is cut if it is too long. */
Share share_of(const char *case_name, const char *metric, double pct, double unexplained_pct);
static inline bool share_is_set(const Share *share) {
    return *share->metric;
}

/* Adds a copy without secrets, unless the list has a finding with the same code and evidence. */
void findings_add(Findings *findings, const Finding *finding);
bool findings_have(const Findings *findings, const char *code);
void findings_remove(Findings *findings, const char *code);
/* Takes the findings' codes out of `codes`, since what was found is not ruled out. */
void findings_remove_codes_from(const Findings *findings, Strings *codes);
/* Puts causes first, the largest at the front; then warnings; then tips. */
void findings_sort(Findings *findings);
/* Adds the member "findings". */
void findings_to_json(const Findings *findings, cJSON *object);
void findings_release(Findings *findings);
