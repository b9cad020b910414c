/* The CI job that tokpace runs in, if any, as its environment describes it. A forge is the service that hosts
 * the repository and runs the job: GitHub, GitLab, or Gitea with its fork Forgejo. */
#pragma once

#include "common/formats/json.h"

typedef struct ForgeKind ForgeKind;

/* Any text may be NULL. Commits are full ids. */
typedef struct {
    const ForgeKind *forge;  /* NULL outside CI */
    const char *api, *token; /* the URL of the forge's API, and the token for it */
    const char *job_url, *pipeline;
    const char *project;        /* the project that has the pull request, as the API's routes name it */
    const char *status_project; /* the one that gets the commit status; on GitLab, that may be a fork */
    const char *summary_path, *output_path; /* GitHub's files for the step's summary and outputs */
    size_t number;                          /* of the pull request, or 0 */
    bool queued;      /* in a merge queue, whose event has no labels and whose result needs no comment */
    const char *head; /* the newest commit of the change itself */
    const char *status_commit; /* the commit that gets the status */
    const char *merge;         /* the commit that the forge made by merging `head` into the base */
    const char *base_commit, *base_branch; /* what the change is to be merged into */
    Strings labels, label_notes; /* the pull request's labels, and their descriptions if those are known */
    const char *description;     /* of the pull request */
    const char *refusal;         /* why nothing may be measured in this job */
    cJSON *event;                /* the event that started a GitHub job */
    Strings texts;               /* owns every text above that is not a constant or part of `event` */
} Ci;

/* The forge that runs this job, or NULL outside CI. */
const ForgeKind *ci_forge(void);
/* Release `ci` afterwards. */
void ci_read(Ci *ci);
/* Takes the forges' tokens out of the environment that child processes get. The paths of the files through
 * which a step can influence the job go too. */
void ci_withdraw_tokens(void);
/* An id that all the jobs of one pipeline or Slurm array have; "" outside them. */
const char *ci_run_identity(void);
void ci_release(Ci *ci);

/* The rest is for the code that reads one forge's environment. */

/* A copy of an environment variable that lasts as long as `ci`, or NULL. */
const char *ci_variable(Ci *ci, const char *name);
/* Makes `ci` the owner of `text`, which may be NULL, and returns it. */
const char *ci_keep(Ci *ci, char *text);
/* `label` is an object with a name and perhaps a description. */
void ci_add_label(Ci *ci, const cJSON *label);
/* `text` if it is a commit's id, and otherwise NULL. */
const char *ci_commit(const char *text);
