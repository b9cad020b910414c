/* Stores a run's paired profile, and reads it back. */
#pragma once

#include "results/store/sql_row.h"
#include "results/store/store.h"

/* For store_finish, within its transaction. A run that was not profiled adds nothing. */
bool store_save_profile(Store *store, const Run *run, Error *err);
/* Adds what surely grew in that run, and its notes, to `profile`. */
bool stored_profile_read(Store *store, const char *run_id, PairedProfile *profile, Error *err);
/* Adds a row for each profiled phase of a case, with the columns of queries/profile_stacks.sql. A NULL
 * `run_id` stands for the latest run that has any. The caller releases `rows`, even on failure. */
bool stored_profile_stacks(Store *store, const char *run_id, SqlRows *rows, Error *err);
/* Adds the ids of the runs that a bisection profiled, in order. Either version may be NULL for any. */
bool stored_profiles_of_bisection(Store *store, const char *bisection_id, const char *base, const char *head,
                                  Strings *run_ids, Error *err);
