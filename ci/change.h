/* The change that a gate judges: its two commits, the files that differ, and whether its slowdown is
 * accepted. Only finding the base writes to the repository, by fetching history that a shallow clone lacks.
 */
#pragma once

#include "ci/environment.h"
#include "suites/config/project.h"

/* Owns its strings. */
typedef struct {
    char *top; /* the repository */
    char *base, *head;
    bool uncommitted; /* the work tree's changes count too, as they do outside CI */
    bool cut;         /* the commits between the two could not all be fetched */
} Change;

/* `asked` is --base, or NULL. Release `change` afterwards, even on failure. */
bool change_find(Change *change, const Ci *ci, const char *asked, Error *err);
/* Why the filters leave nothing to measure, or NULL. Patterns count from the project's folder. */
const char *change_is_filtered(const Change *change, const Project *project, const GateSettings *settings,
                               Strings *notes);
/* {"by", "reason"} for the caller to delete, or NULL. */
cJSON *change_acceptance(const Change *change, const Ci *ci, const GateSettings *settings);
/* Whether a commit has the usual trailer while trailers are off. */
bool change_has_ignored_trailer(const Change *change, const GateSettings *settings);
void change_release(Change *change);
