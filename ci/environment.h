/* The CI job that tokpace runs in, if any. */
#pragma once

#include "common/formats/json.h"

typedef struct ForgeKind ForgeKind;

/* Any text may be NULL. Commits are full ids. */
typedef struct {
    const ForgeKind *forge; /* NULL outside CI */
    const char *api, *token, *job_url, *pipeline;
    const char *project, *status_project; /* as in a URL; a fork's pipeline belongs to the fork */
    const char *summary_path, *output_path;
    size_t number;    /* of the pull request, or 0 */
    bool queued;      /* in a merge queue, whose event has no labels and whose result needs no comment */
    const char *head; /* the newest commit of the change itself */
    const char *status_commit;
    const char *merge; /* the commit that the forge made by merging `head` into the base */
    const char *base_commit, *base_branch;
    Strings labels, label_notes;
    const char *description;
    const char *refusal; /* why nothing may be measured in this job */
    cJSON *event;
    Strings texts; /* owns those that are not in `event` */
} Ci;

/* Whose job this is, or NULL. */
const ForgeKind *ci_forge(void);
void ci_read(Ci *ci);
/* Takes the forges' tokens, and the files that steer the job, out of the environment that children get. */
void ci_withdraw_tokens(void);
/* What the jobs of one pipeline or Slurm array have in common; "" outside them. */
const char *ci_run_identity(void);
void ci_release(Ci *ci);

/* For the forges' own files. The first gives a copy of a variable that lasts, or NULL. */
const char *ci_variable(Ci *ci, const char *name);
const char *ci_keep(Ci *ci, char *text);
/* From an object with a name and perhaps a description. */
void ci_add_label(Ci *ci, const cJSON *label);
/* `text` if it is a commit's id, and otherwise NULL. */
const char *ci_commit(const char *text);
