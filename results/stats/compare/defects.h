/* Judges head's replies against base's replies to the same requests. Other wording is no fault, since
 * rounding alone causes that, and neither is a fault that base has as often. */
#pragma once

#include "results/record/run.h"

/* How one reply is worse than its partner. */
typedef enum {
    DEFECT_NONE,
    DEFECT_EMPTY,
    DEFECT_INVALID,
    DEFECT_REPEATED,
    DEFECT_SHORT,
    DEFECT_LOST_FIGURE,
    DEFECT_COUNT
} Defect;

typedef struct {
    size_t pairs;
    size_t worse[2];                             /* the pairs in which each side's reply is the worse one */
    Defect defect;                               /* head's commonest */
    MetricSet lost;                              /* the gated figures that base gives and head does not */
    const char *why_lost;                        /* for the first of those */
    const Sample *example[2], *sound_example[2]; /* a pair with that defect, and one with none; or NULL */
} Defects;

Defects defects_find(const Measurement *measurement);
/* The row for broken_pct. Its size is the share of pairs in which head is worse, less that in which base is.
 */
MetricComparison defects_row(const Measurement *measurement, const Defects *check, double error);
