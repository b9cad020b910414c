/* What `tokpace tune` found. Its run has one target for each combination of settings, and for each of those,
 * one measurement of every case in turn. */
#pragma once

#include "results/record/run.h"

/* In the order of the ranking. The last two were skipped. */
typedef enum {
    STANDING_BEST,
    STANDING_TIE, /* it was not proven worse than any other */
    STANDING_SLOWER,
    STANDING_BROKEN,
    STANDING_FAILED,
} Standing;

typedef struct {
    size_t target_index;
    Standing standing;
    /* The estimate is against the first of the ranking, and the bounds are against the truly best. All three
     * are NaN if it was skipped. */
    Slowdown slowdown;
    size_t rounds;
    char *reason; /* why it was skipped, without secrets; or NULL */
    char *model;  /* the value of its key `model`, which its TargetInfo leaves out; or NULL */
} RankedTarget;

/* Zeroed, it is empty. It owns all that it points to. */
typedef struct {
    Metric *metrics; /* what is optimised in each case */
    size_t case_count;
    double threshold_pct;
    RankedTarget *ranking; /* empty if not one round was finished */
    size_t ranked_count;
    size_t rounds, starts;
    bool settled; /* no combination can beat the first by more than the threshold */
    double elapsed_s;
    double full_s;   /* how long those rounds would have taken if nothing had been dropped */
    char *why_alone; /* why only one combination was loaded at a time, or NULL */
} Tuning;

const char *standing_name(Standing standing);
/* The first of the ranking, or NULL if every combination was skipped. */
const RankedTarget *tuning_best(const Tuning *tuning);
/* One combination's measurements, of which there is one for each case. */
Measurement *tuning_measurements(const Tuning *tuning, const Run *run, size_t target_index);
/* The combination's figure, or NaN unless the race was on one case. A dropped combination's own figure comes
 * from other moments than the best's, and would not compare with it. So this is the best's figure, scaled by
 * the slowdown that was measured in common rounds. */
double tuning_level(const Tuning *tuning, const Run *run, const RankedTarget *ranked);
void tuning_release(Tuning *tuning);
