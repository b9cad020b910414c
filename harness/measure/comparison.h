/* Compares two targets on the cases of a run, until every case is decided or out of budget.
 * docs/internals/method.md explains the method. The work is divided as follows, from the largest unit to the
 * smallest:
 *
 *   comparison.c       the order of the cases, and which of them use the same starts of the targets
 *   comparison_pass.c  one start of each target, with a block of each of those cases
 *   case_comparison.c  the pairs of requests in one block
 *   timed_request.c    one request
 *
 * After each block, stopping.c analyses the case and decides whether it needs another. */
#pragma once

#include "harness/measure/case_comparison.h"
#include "harness/measure/gpu_placement.h"

typedef struct {
    /* Called once for each case, when it is complete and has its verdicts. */
    bool (*finished)(void *context, Measurement *measurement, Error *err);
    void *context;
    uint64_t (*available_bytes)(void); /* the machine's available memory, or 0 if that is not known */
    PlacementReader *read_log;         /* may be NULL */
} ComparisonHooks;

/* Fills in the measurements of the sides' run. Each must already have its case, and the target index of both
 * results. After a regression some cases may be skipped, and are then named in the run's `unchecked`. */
bool measure_comparison(RunningTarget sides[2], const ComparisonPolicy *policy, ComparisonHooks hooks,
                        Error *err);
