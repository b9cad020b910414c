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
    Case focus; /* the case that is followed, gated on one metric; it has no name until the ends
                 * are compared */
    const VersionRange *range; /* the one that is being searched */
    Strings working;           /* the versions that have been measured without failing */
} Bisector;

/* `good` and `bad` are the ends as the user wrote them, and are copied; the rest is borrowed. Open the
 * bisector's log next, with bisect_log_open. */
void bisector_init(Bisector *bisector, Job *job, const TargetSpec *target, const char *dependency,
                   const char *good, const char *bad);
/* Fills in the bisection. The range has at least two versions. `known` is a comparison of its ends that was
 * already made, or NULL. */
bool bisector_run(Bisector *bisector, const VersionRange *range, const BisectStep *known, Error *err);
/* Stores the result. The same command then starts a new bisection, and does not resume this one. */
bool bisector_finish(Bisector *bisector, Error *err);
void bisector_release(Bisector *bisector);
