/* Runs a bisection. It answers the search's questions by building and comparing versions, stores each step,
 * and follows a culprit into merged branches, submodules and the dependency. */
#pragma once

#include "harness/job/compare_versions.h"
#include "results/store/bisect_log.h"

typedef struct {
    Job *job;
    const TargetSpec *target;
    const char *dependency; /* a repository, or NULL */
    BisectLog bisect_log;
    Bisection bisection;
    size_t row; /* the index of the row that is being followed */
    Case focus; /* that row's case, gated on its metric alone; it has no name until the ends are compared */
    Strings working;        /* the versions that have been measured on that case without failing */
    Strings leads[2];       /* for each confirmed suspect, the version before it and its own */
    Strings culprit_labels; /* for each culprit, the label of the head in the comparison that confirmed it */
} Bisector;

/* `good` and `bad` are the ends as the user wrote them, and are copied; the rest is borrowed. Next, set
 * the bisection's `gain` if that is wanted, and open the bisector's log with bisect_log_open. */
void bisector_init(Bisector *bisector, Job *job, const TargetSpec *target, const char *dependency,
                   const char *good, const char *bad);
/* Fills in the bisection, as far as it gets, and shows its progress and each culprit on standard error. The
 * range has at least two versions. If the job's latest run compared its ends, `known` is that run's step, and
 * otherwise NULL. */
bool bisector_run(Bisector *bisector, const VersionRange *range, const BisectStep *known, Error *err);
/* Stores the result. The same command then starts a new bisection, and does not resume this one. */
bool bisector_finish(Bisector *bisector, Error *err);
void bisector_release(Bisector *bisector);
