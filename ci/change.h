/* The change that a gate judges: its two commits, the files that differ, and whether its slowdown is
 * accepted. Only finding the base writes to the repository, by fetching history that a shallow
 * clone lacks. */
#pragma once

#include "ci/environment.h"
#include "suites/config/project.h"

/* Owns its strings. */
typedef struct {
    char *top;          /* the top folder of the repository */
    char *base, *head;  /* full commit ids */
    bool uncommitted;   /* the work tree's changes count too, as they do outside CI */
    bool lacks_commits; /* a shallow clone could not fetch all the commits between base and head */
} Change;

/* Takes HEAD as the head, and finds its merge base with what the change is for: `asked` (--base) if that is
 * not NULL, or else the CI job's target, or else the main branch. Release `change` afterwards, even on
 * failure. */
bool change_find(Change *change, const Ci *ci, const char *asked, Error *err);
/* Whether 'paths' and 'ignore' leave out every file that changed, so that there is nothing to measure.
 * Patterns are relative to the project's folder. A pattern that matches no file turns the filters off, with a
 * note. */
bool change_is_filtered(const Change *change, const Project *project, const GateSettings *settings,
                        Strings *notes);
/* The name of the label, or of the trailer, that accepts a slowdown; NULL if none does. */
const char *accepting_label(const GateSettings *settings);
const char *accepting_trailer(const GateSettings *settings);
/* What accepts a slowdown in this change, as an object with "by" and "reason" that the caller deletes; or
 * NULL. */
cJSON *change_acceptance(const Change *change, const Ci *ci, const GateSettings *settings);
/* Whether a commit has an Accept-Slowdown trailer, although the settings allow no trailer. */
bool change_has_ignored_trailer(const Change *change, const GateSettings *settings);
void change_release(Change *change);
