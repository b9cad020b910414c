/* A bisection's steps, stored as they are taken, so that an interrupted one can be gone through again without
 * measuring. Order: bisect_log_open; for each step bisect_log_recall and, if that has none, bisect_log_add;
 * bisect_log_close. */
#pragma once

#include "results/record/bisection.h"
#include "results/store/store.h"

typedef struct {
    Store *store;
    char id[sizeof((Run *)0)->id];
    size_t steps;
} BisectLog;

typedef struct {
    const char *base, *head;
    size_t blocks;
} StepKey;

/* Goes on with the latest unfinished bisection that has this `question`, unless `fresh`. A new one gets
 * `new_id`. */
bool bisect_log_open(BisectLog *bisect_log, Store *store, const char *question, const Bisection *bisection,
                     const char *new_id, bool fresh, Error *err);
/* Sets `*found` if the next stored step is this one. */
bool bisect_log_recall(BisectLog *bisect_log, StepKey key, BisectStep *step, bool *found, Error *err);
/* Replaces any stored steps from here on. `run_id` may be NULL. */
bool bisect_log_add(BisectLog *bisect_log, StepKey key, const BisectStep *step, const char *run_id,
                    Error *err);
/* Marks it finished, with its JSON report. */
bool bisect_log_close(BisectLog *bisect_log, const char *result, Error *err);
