/* One run of a command that compares many pairs of versions of one target. */
#pragma once

#include "harness/job/job.h"
#include "harness/versions/version_range.h"
#include "results/record/bisection.h"

typedef struct {
    const char *versions[2], *labels[2];
    const Case *cases;
    size_t case_count;
    ComparisonPolicy policy; /* as for job_compare */
} VersionPair;

/* --target, for the commands that have it. */
#define TARGET_HELP "NAME[,key=value...] (default: the first in " PROJECT_FILE ", or the engine)"

/* Reads it into `target`, which gets exactly one spec, and adds the job's guards. `text` may be NULL. */
bool job_read_one_target(Job *job, const char *text, TargetSpecs *target, Error *err);
/* Begins the job's next run, and leaves it there, ended. A version that does not build, crashes or hangs is
 * the step's outcome, with `err` set too; false is for an error of ours. */
bool compare_versions(Job *job, const TargetSpec *target, const VersionPair *pair, BisectStep *step,
                      Error *err);
/* What tells one target and model from another, to be freed. */
char *job_target_identity(const Job *job, const TargetSpec *target);
