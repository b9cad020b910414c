/* What a bisection measures and finds. */
#pragma once

#include "results/record/run.h"

typedef enum { STEP_MEASURED, STEP_BASE_BROKEN, STEP_HEAD_BROKEN } StepOutcome;

/* One comparison of two versions, cut down to the row that the bisection follows. */
typedef struct {
    StepOutcome outcome;
    Verdict verdict;
    char case_name[sizeof((Case *)0)->name];
    Metric metric;
    Slowdown slowdown;
    double spread; /* the standard deviation of a block's log ratio */
    size_t blocks, builds;
    double build_s, measure_s;
    char failure[400]; /* why a side is broken */
} BisectStep;

typedef enum {
    CULPRIT_COMMIT,    /* one version, confirmed against the one before it */
    CULPRIT_HIDDEN,    /* one of several versions that do not build or run */
    CULPRIT_DRIFT,     /* no single version made a large part of the loss */
    CULPRIT_UNSETTLED, /* noise kept the search from ending */
} CulpritKind;

/* A culprit owns its strings. Any but `commit` and `good` may be NULL. */
typedef struct {
    CulpritKind kind;
    char *commit, *good; /* the first version known to be slow, and the last known not to be */
    Strings candidates;  /* the versions after `good`, up to `commit` */
    char *within;        /* the submodule or dependency that those versions belong to */
    char *through;       /* the project's commit that brought them in: a merge or a bump */
    char *subject, *author;
    Strings files; /* that differ between `good` and `commit` */
    Slowdown slowdown;
    double probability;
    char *reproduce;       /* a command that shows the slowdown */
    PairedProfile profile; /* of `commit` against `good` */
} Culprit;

typedef struct {
    char *good, *bad; /* as the user wrote them */
    BisectStep whole; /* the comparison of those two ends */
    Culprit *culprits;
    size_t culprit_count;
    Findings findings; /* the causes, from the comparisons that found a slowdown */
    Strings skipped;   /* a line for each version that could not be measured */
    size_t builds, steps, resumed_steps;
    double elapsed_s;
} Bisection;

/* Fills in the step from a finished comparison. Of the gated rows that have the run's verdict, it takes the
 * one that shows a slowdown in the least measuring time. */
void step_from_run(BisectStep *step, const Run *run);
const char *culprit_kind_name(CulpritKind kind);
void bisection_release(Bisection *bisection);
