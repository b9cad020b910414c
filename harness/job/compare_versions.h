/* Compares two versions of one target as one run of a job. `bisect`, `track` and `gate` are made of such
 * runs. */
#pragma once

#include "harness/job/job.h"
#include "harness/versions/version_range.h"
#include "results/record/bisection.h"

typedef struct {
    const char *versions[2], *labels[2];
    const Case *cases;
    size_t case_count;
    ComparisonPolicy policy; /* as for job_compare */
    ProfileRequest profile;  /* with the scope PROFILE_NOTHING, even --profile takes none */
    const char *command;     /* that this and later runs are stored under; NULL keeps the job's */
} VersionPair;

/* The help text of --target, for the commands that have that option. */
#define TARGET_HELP "NAME[,key=value...] (default: the first in " PROJECT_FILE ", or the engine)"

/* Reads --target from `text`, which may be NULL, and adds the job's guards. `target` gets exactly one spec,
 * of a target that has versions. */
bool job_read_one_target(Job *job, const char *text, TargetSpecs *target, Error *err);
/* The same where operands may name the target too, as TARGET@VERSION. Each of `versions` is moved on to its
 * version. `option` is the value of --target, or NULL. */
bool job_read_target_of_versions(Job *job, const char *option, const char **versions, size_t count,
                                 TargetSpecs *target, Error *err);
/* Makes the comparison the job's next run, and leaves it in `job->run`, ended. A version that does not build,
 * crashes or hangs is a result: the call returns true, `step->outcome` names the side, and `err` has the
 * reason. It returns false for any other failure. */
bool compare_versions(Job *job, const TargetSpec *target, const VersionPair *pair, BisectStep *step,
                      Error *err);
/* A text that identifies the target and its model, on any machine. The caller frees it. */
char *job_target_identity(const Job *job, const TargetSpec *target);
