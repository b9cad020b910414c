/* A bisection's steps, stored as they are taken, so that an interrupted one can be gone through again without
 * measuring. Order: journal_open; for each step journal_recall and, if that has none, journal_add;
 * journal_close. */
#pragma once

#include "common/record/bisection.h"
#include "results/store/store.h"

typedef struct {
    Store *store;
    char id[sizeof((Run *)0)->id];
    size_t steps;
} Journal;

typedef struct {
    const char *base, *head;
    size_t blocks;
} StepKey;

/* Goes on with the latest unfinished bisection that has this `question`, unless `fresh`. A new one gets
 * `new_id`. */
bool journal_open(Journal *journal, Store *store, const char *question, const Bisection *bisection,
                  const char *new_id, bool fresh, Error *err);
/* Sets `*found` if the next stored step is this one. */
bool journal_recall(Journal *journal, StepKey key, Step *step, bool *found, Error *err);
/* Replaces any stored steps from here on. `run_id` may be NULL. */
bool journal_add(Journal *journal, StepKey key, const Step *step, const char *run_id, Error *err);
/* Marks it finished, with its JSON report. */
bool journal_close(Journal *journal, const char *result, Error *err);
