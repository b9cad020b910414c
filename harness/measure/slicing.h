/* Sliced pairing: both sides work on the same request in short turns, each frozen while the other runs, so
 * that both meet the same noise from the machine. */
#pragma once

#include "common/util/rng.h"
#include "harness/measure/timed_request.h"

typedef struct {
    Rng order;       /* draws which side has the first turn */
    int64_t turn_ns; /* the length of a turn, which adapts from pair to pair */
} Slicer;

void slicer_init(Slicer *slicer, uint64_t seed);
/* Runs one pair. It appends a sample to each result, and leaves both sides frozen. `activities` is NULL, or
 * gets what each side's threads did. */
bool slicer_run(Slicer *slicer, RunningTarget sides[2], const Request *request, size_t block,
                ThreadActivity *activities, Result results[2], Error *err);
