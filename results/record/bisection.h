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
    double spread; /* of a block's log ratio */
    size_t blocks, builds;
    double build_s, measure_s;
    char failure[400]; /* why a side is broken */
} BisectStep;

typedef enum {
    CULPRIT_COMMIT,
    CULPRIT_HIDDEN,    /* among versions that cannot be measured */
    CULPRIT_DRIFT,     /* no single version made a large part of the loss */
    CULPRIT_UNSETTLED, /* noise kept the search from ending */
} CulpritKind;

/* Owns its strings, of which any but `commit` and `good` may be NULL. */
typedef struct {
    CulpritKind kind;
    char *commit, *good; /* the first version known to be slow, and the last known not to be */
    Strings candidates;  /* those after `good`, up to `commit` */
    char *within;        /* the submodule or dependency that they belong to */
    char *through;       /* the project's commit that brought them in: a merge or a bump */
    char *subject, *author;
    Strings files;
    Slowdown slowdown;
    double probability;
    char *reproduce;
} Culprit;

typedef struct {
    char *good, *bad; /* as the user wrote them */
    BisectStep whole; /* the one against the other */
    Culprit *culprits;
    size_t culprit_count;
    Findings findings; /* the causes, from the comparisons that found a slowdown */
    Strings skipped;   /* a line for each version that could not be measured */
    size_t builds, steps, resumed_steps;
    double elapsed_s;
} Bisection;

const char *culprit_kind_name(CulpritKind kind);
void bisection_release(Bisection *bisection);
