/* Compares two targets on the cases of a run: chooses the pairing, starts and restarts the sides, and goes on
 * until every case is decided or out of budget. See docs/method.md. */
#pragma once

#include "harness/measure/case_comparison.h"
#include "harness/measure/gpu_placement.h"

typedef struct {
    /* Called once for each case, when it is complete and judged. */
    bool (*finished)(void *context, Measurement *measurement, Error *err);
    void *context;
    uint64_t (*available_bytes)(void); /* of memory */
    PlacementReader *read_log;         /* may be NULL */
} ComparisonHooks;

/* Fills in the measurements of the sides' run. Each has its case and its two results' subjects. After a
 * regression, some may be left without samples, and are then named in the run's `unchecked`. */
bool measure_comparison(RunningTarget sides[2], const ComparisonPolicy *policy, ComparisonHooks hooks,
                        Error *err);
