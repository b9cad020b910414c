/* Finds the best of a run's targets by a race. In each round, every contender is started afresh and serves
 * the same requests. Those that are proven slower are dropped, and those that fail or break the output are
 * skipped. The race ends when no contender can beat the leader by more than the threshold, or when its
 * allowance is spent. */
#pragma once

#include "harness/measure/gpu_placement.h"
#include "results/record/tuning.h"

typedef struct {
    double budget_s;           /* for the whole race; 0 limits the number of starts instead */
    const Error *build_errors; /* for each target, with an empty message if it was built; may be NULL */
    uint64_t available_bytes;  /* the memory that is free while no target runs; 0 if it is not known */
    int64_t (*peak_bytes)(const ProcessTree *tree);
    PlacementReader *read_log; /* may be NULL */
} TuneConfig;

/* `sides` has one element for each of the run's targets. The run must have its empty measurements, as
 * tuning.h orders them, and `tuning` its metrics and threshold. This appends the samples, fills in the rest
 * of `tuning`, and leaves every target stopped. It fails if it is interrupted or if every target is skipped,
 * and then still ranks what it can. */
bool tune_race(RunningTarget *sides, const TuneConfig *config, Tuning *tuning, Error *err);
