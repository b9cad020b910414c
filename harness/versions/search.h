/* Finds the versions in a line that made it slower. It only decides what to measure, and given the same
 * answers it asks the same questions, which is what lets a bisection resume. See docs/versions.md. */
#pragma once

#include "results/record/bisection.h"

typedef struct {
    size_t base, head;    /* places in the line */
    size_t blocks;        /* 0 to go on until there is a verdict */
    double threshold_pct; /* for that verdict */
    /* For showing progress: the versions that are still likely, and the time that they should take. */
    size_t likely_good, likely_bad;
    double remaining_s;
} Question;

typedef struct {
    /* False only for an error that must end the search; a broken version is an outcome. */
    bool (*ask)(void *context, const Question *question, BisectStep *step, Error *err);
    void *context;
    double threshold_pct;
} Prober;

/* The loss is after `good`, and no later than `bad`. */
typedef struct {
    CulpritKind kind;
    size_t good, bad;
    double probability;
    BisectStep step; /* of the one against the other */
} Suspect;

typedef struct {
    Suspect *items; /* oldest first; the caller frees them */
    size_t count;
} Suspects;

/* `whole` found the last of `count` versions slower than the first. There is no suspect if that does not hold
 * up. */
bool search_range(const Prober *prober, size_t count, const BisectStep *whole, Suspects *suspects,
                  Error *err);

/* The gated row of a finished comparison that shows a slowdown in the least time, or else the most doubtful.
 */
void step_from_run(BisectStep *step, const Run *run);
