/* Finds broken output, by comparing each of head's replies with base's reply to the same request. Different
 * wording is not a defect, since rounding alone can cause it. Nor is a fault that base has just as often. */
#pragma once

#include "results/record/run.h"

/* How one reply is worse than its partner. */
typedef enum {
    DEFECT_NONE,
    DEFECT_EMPTY,
    DEFECT_INVALID,
    DEFECT_REPEATED,
    DEFECT_SHORT,
    DEFECT_MALFORMED,
    DEFECT_LOST_FIGURE,
    DEFECT_COUNT
} Defect;

typedef struct {
    size_t pairs;
    size_t worse[2];                             /* the pairs in which each side's reply is the worse one */
    Defect defect;                               /* head's commonest defect */
    MetricSet lost;                              /* the gated figures that base gives and head does not */
    const char *why_lost;                        /* why head lacks the first of those figures */
    const Sample *example[2], *sound_example[2]; /* a pair with that defect, and a sound pair; or NULL */
} Defects;

/* How the reply `own` is worse than `other`, which answers the same request. */
Defect defect_of(const Sample *own, const Sample *other);
Defects defects_find(const Measurement *measurement);
/* The row for broken_pct. Its size is the percentage of pairs in which head is worse, minus the percentage in
 * which base is. */
MetricComparison defects_row(const Measurement *measurement, const Defects *defects, double alpha);
/* The same row for a case that base can serve and head cannot. */
MetricComparison defects_row_for_lack(void);
