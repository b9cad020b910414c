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
    double needed_s;   /* if it is unsure, the --budget that should give a verdict; infinite if none would */
    char failure[400]; /* why a side is broken */
} BisectStep;

/* A gated row of the comparison of a bisection's two ends. */
typedef struct {
    BisectStep step;
    double levels[2]; /* the figures of base and head */
    bool searched;    /* it regressed, and its search has ended */
} BisectRow;

/* A step as the report lists it. It owns the labels of its two versions. */
typedef struct {
    char *older, *newer;
    size_t row; /* that was being followed; SIZE_MAX for the comparison of the ends */
    bool is_probe;
    bool is_remainder; /* it looked for what the culprits so far leave unexplained */
    BisectStep step;
} TakenStep;

/* What a culprit did to one of the bisection's rows. */
typedef struct {
    size_t row;
    Slowdown slowdown;
} CulpritEffect;

typedef enum {
    CULPRIT_COMMIT,    /* one version, confirmed against the one before it */
    CULPRIT_HIDDEN,    /* one of several versions that do not build or run */
    CULPRIT_DRIFT,     /* no single version made a large part of the loss */
    CULPRIT_UNSETTLED, /* noise kept the search from ending */
} CulpritKind;

/* A command that searches between two neighbouring releases. */
typedef struct {
    char *into; /* what it searches, as in "their commits" */
    char *command;
} NextSearch;

/* A culprit owns its strings. Any but `commit` and `good` may be NULL. */
typedef struct {
    CulpritKind kind;
    char *commit, *good; /* the first version known to be slow, and the last known not to be */
    Strings candidates;  /* the versions after `good`, up to `commit` */
    char *within;        /* the submodule or dependency that those versions belong to */
    char *through;       /* the project's commit that brought them in: a merge or a bump */
    char *subject, *author;
    Strings files;          /* that differ between `good` and `commit` */
    CulpritEffect *effects; /* at least one; `probability` and `reproduce` are for the first */
    size_t effect_count;
    size_t place[2]; /* its index in the project's range, and in the range that holds it */
    double probability;
    char *reproduce;       /* a command that shows the slowdown */
    PairedProfile profile; /* of `commit` against `good` */
    char *changes_url;     /* the web page of what changed since `good` */
    NextSearch *next;
    size_t next_count;
} Culprit;

/* A bisection for a gain makes the newer version the base of each comparison. So wherever these types say
 * "slower", it is then the older version that is slower. */
typedef struct {
    char *good, *bad; /* as the user wrote them */
    bool gain;
    BisectStep whole; /* the comparison of those two ends, in the row that shows it best */
    BisectRow *rows;  /* in the order in which they are followed; none until the ends are compared */
    size_t row_count;
    TakenStep *taken; /* one for each of the `steps` */
    char *narrowed;   /* where the search that is under way expects its culprit, or NULL */
    char *failure;    /* why it ended early, or NULL */
    Culprit *culprits;
    size_t culprit_count;
    Findings findings; /* the causes, from the comparisons that found a slowdown */
    Strings skipped;   /* a line for each version that could not be measured */
    size_t builds, steps, resumed_steps;
    double elapsed_s;
    /* For a report to the engine's makers: its tracker, or NULL if that is not known, and a line for each
     * fact about the machine and the model. */
    char *tracker_url;
    Strings setup;
} Bisection;

/* Fills in the step from a finished comparison. Of the gated rows that have the run's verdict, it takes the
 * one that shows a slowdown in the least measuring time. */
void step_from_run(BisectStep *step, const Run *run);
/* Fills in the step from one row of a finished comparison. */
void step_from_row(BisectStep *step, const Run *run, const Measurement *measurement,
                   const MetricComparison *row);
bool steps_share_row(const BisectStep *a, const BisectStep *b);
/* Whether the bisection searches the row of this comparison of its ends. */
bool bisection_follows(const Bisection *bisection, const BisectStep *ends);
const char *culprit_kind_name(CulpritKind kind);
void culprit_release(Culprit *culprit);
void bisection_release(Bisection *bisection);
