/* Runs one request on both sides in short turns, so that both meet the same noise. */
#pragma once

#include "common/util/rng.h"
#include "harness/measure/timed_request.h"

/* Seed the order, and zero the rest. */
typedef struct {
    Rng order;
    int64_t turn_ns; /* adapts from pair to pair */
} Slicer;

/* Appends a sample to each result, and leaves both sides frozen. `watches` may be NULL. */
bool slicer_run(Slicer *slicer, RunningTarget sides[2], const Request *request, size_t block,
                ThreadActivity *activities, Result results[2], Error *err);
