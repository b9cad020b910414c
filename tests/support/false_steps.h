/* Makes up histories whose noise wanders, with or without a real step, and counts how many would fail a job.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* The noise is one of these forms, scaled so that its values have a standard deviation of `spread_pct`,
     * or for the first three, so that neighbours differ as much as independent values with that deviation do.
     *   walk       a random walk that makes the share `shape` of each point's new variance, under independent
     * errors ar         each point has the correlation `shape` with the one before ar-heavy   the same,
     * driven by Student's t with 4 degrees of freedom smooth     independent errors of a third of the size,
     * on a moving average of `shape` points wave       the same errors, on a sine with a period of `shape`
     * points FILE       a file of logarithms, one a line, from which consecutive ones are taken */
    const char *noise;
    double shape, spread_pct;
    int64_t series;  /* in each history; only the first has the step */
    double step_pct; /* 0 for none */
    int64_t after;   /* how many points follow the step; 0 for any from 3 to all but 3 */
    double threshold_pct;
    /* If this names a recording for replay.h, the series are tracked, and each change that `track` would
     * confirm gets a paired comparison that is replayed on it. */
    const char *recording;
    bool
        nightly; /* the history is judged after each point from the 12th to the 50th, and not at one length */
    int64_t trials, seed;
} MadeSeries;

/* Counts of histories. With a step, only the changes for the worse within two points of it count. */
typedef struct {
    size_t candidates; /* that have an open, doubtful or refuted change */
    size_t open;
    size_t comparisons; /* the paired ones that were made, in all */
} StepTally;

/* Each history has 12 to 50 points. Its figure is a time, and either direction counts unless it is tracked.
 */
StepTally false_steps_count(const MadeSeries *made);
