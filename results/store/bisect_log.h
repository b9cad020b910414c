/* Stores a bisection's steps as they are taken, so that an interrupted bisection can replay them without
 * measuring again. Order: bisect_log_open; for each step bisect_log_recall and, if the step is not stored,
 * bisect_log_add; bisect_log_close. */
#pragma once

#include "results/record/bisection.h"
#include "results/store/store.h"

typedef struct {
    Store *store;
    char id[sizeof((Run *)0)->id];
    size_t steps; /* recalled or added so far */
} BisectLog;

/* What a step asks: two versions as text, and the number of blocks, which is 0 to measure until a verdict. */
typedef struct {
    const char *base, *head;
    size_t blocks;
} StepKey;

/* Resumes the latest bisection with this `question` if it is unfinished, unless `fresh`. A new bisection gets
 * `new_id`. */
bool bisect_log_open(BisectLog *bisect_log, Store *store, const char *question, const Bisection *bisection,
                     const char *new_id, bool fresh, Error *err);
/* If the next stored step has this key, fills in `step` and sets `*found`. For the step that compared the
 * ends, give the bisection as `ends`, and it gets its rows. */
bool bisect_log_recall(BisectLog *bisect_log, StepKey key, BisectStep *step, Bisection *ends, bool *found,
                       Error *err);
/* Stores the next step, and drops any later steps of an earlier try. `ends` and `run_id` may be NULL. */
bool bisect_log_add(BisectLog *bisect_log, StepKey key, const BisectStep *step, const Bisection *ends,
                    const char *run_id, Error *err);
/* Records that the bisection has finished. `result` is its JSON report. */
bool bisect_log_close(BisectLog *bisect_log, const char *result, Error *err);
