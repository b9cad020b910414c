/* Stores how a gate, or one shard of a job, ended. The row is written at the beginning, so that a gate that
 * was killed can be told from one that never ran. */
#pragma once

#include "results/store/store.h"

enum { MOST_SHARDS = 10000 };

/* One of the `count` parts of a job. `index` counts from 1. A zeroed Shard means that the job is
 * not split. */
typedef struct {
    size_t index, count;
} Shard;

/* `job` is the same in all the shards of one job. */
bool outcome_begin(Store *store, const char *id, const char *command, const char *job, Shard shard,
                   Error *err);
/* `accepted` is the reason for accepting a slowdown, or NULL. */
bool outcome_end(Store *store, const char *id, const cJSON *result, const char *accepted, Error *err);
/* If the store's latest outcome is that of a shard, adds its job to `jobs`, unless the job is
 * there already. */
bool outcome_latest_job(Store *store, Strings *jobs, Error *err);
/* A JSON array with the result of each shard's latest try, or null where that try has none. NULL
 * on failure. */
cJSON *outcome_results(Store *store, const char *job, Error *err);
