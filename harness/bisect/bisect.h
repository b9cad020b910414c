/* Runs a bisection: asks the search's questions of real builds, keeps the journal, and goes into merges,
 * submodules and the dependency. */
#pragma once

#include "harness/job/compare_versions.h"
#include "results/store/bisect_log.h"

/* Set the first three fields, open the journal, and zero the rest. */
typedef struct {
    Job *job;
    const TargetSpec *target;
    const char *dependency; /* a repository, or NULL */
    BisectLog bisect_log;
    Bisection bisection;
    Case focus; /* with the one metric that is followed as its gate */
    const VersionRange *range;
    Strings sound; /* the versions that have been measured */
} Bisector;

/* Fills in the bisection. The line has at least two versions. `known` compares its ends, or is NULL. */
bool bisector_run(Bisector *bisector, const VersionRange *range, const BisectStep *known, Error *err);
/* Closes the journal. */
bool bisector_finish(Bisector *bisector, Error *err);
void bisector_release(Bisector *bisector);
