/* Compares two targets on the cases of a run: chooses the pairing, starts and restarts the sides, and goes on
 * until every case is decided or out of budget. See docs/method.md. */
#pragma once

#include "harness/measure/trial.h"

typedef struct {
    /* Called once for each case, when it is complete and judged. */
    bool (*finished)(void *context, Measurement *measurement, Error *err);
    void *context;
    uint64_t (*available_bytes)(void); /* of memory */
} ComparisonHooks;

/* Fills in every measurement of the sides' run. Each has its case and its two results' subjects. */
bool measure_comparison(Side sides[2], const Rules *rules, ComparisonHooks hooks, Error *err);
