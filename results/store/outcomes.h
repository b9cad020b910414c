/* How a gate, or one shard of a job, ended. It is recorded when it begins, so one that was killed shows. */
#pragma once

#include "results/store/store.h"

enum { MOST_SHARDS = 10000 };

/* The `index`th of `count`, from 1. Zeroed, the job is not split. */
typedef struct {
    size_t index, count;
} Shard;

/* `job` is the same in all the shards of one job. */
bool outcome_begin(Store *store, const char *id, const char *command, const char *job, Shard shard,
                   Error *err);
/* `accepted` is the reason for accepting a slowdown, or NULL. */
bool outcome_end(Store *store, const char *id, const cJSON *result, const char *accepted, Error *err);
/* Adds the job of the store's latest outcome, if that was a shard and `jobs` lacks it. */
bool outcome_latest_job(Store *store, Strings *jobs, Error *err);
/* An array with the result of each shard's latest try, and null where that has none. NULL on failure. */
cJSON *outcome_results(Store *store, const char *job, Error *err);
