/* Runs a bisection. It answers the search's questions by building and comparing versions, stores each step,
 * and follows a culprit into merged branches, submodules and the dependency. */
#pragma once

#include "harness/job/compare_versions.h"
#include "results/store/bisect_log.h"

typedef struct {
    /* The caller sets these, opens the log, and names the bisection's two ends. */
    Job *job;
    const TargetSpec *target;
    const char *dependency; /* a repository, or NULL */
    BisectLog bisect_log;
    Bisection bisection;

    /* These start at zero. */
    Case focus; /* the case that is followed, gated on one metric; it has no name until the ends are compared
                 */
    const VersionRange *range; /* the one that is being searched */
    Strings working;           /* the versions that have been measured without failing */
} Bisector;

/* Fills in the bisection. The range has at least two versions. `known` is a comparison of its ends that was
 * already made, or NULL. */
bool bisector_run(Bisector *bisector, const VersionRange *range, const BisectStep *known, Error *err);
/* Stores the result. The same command then starts a new bisection, and does not resume this one. */
bool bisector_finish(Bisector *bisector, Error *err);
void bisector_release(Bisector *bisector);
