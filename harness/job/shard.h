/* Splits a command's work over machines with --shard. Each shard records its beginning and its result in its
 * own store, where `merge` finds them. */
#pragma once

#include "harness/job/job.h"

/* --shard, for a JobOptions. */
extern const Option SHARD_OPTIONS[];

/* Parses --shard into `job->shard`. */
bool shard_read(Job *job, Error *err);
/* Whether this shard does the item at `index` in a list of cases or versions. A job that is not split does
 * all. */
bool shard_takes(const Job *job, size_t index);
/* Records in the open store that the job has begun, if it is a shard or `work` is not NULL. `work` describes
 * what the command works on, such as its commits. Shards belong together if that text, the suite, the targets
 * and the thresholds are the same. */
bool shard_begin(Job *job, const char *work, Error *err);
/* Calls shard_begin, and then removes the other shards' cases from the suite. */
bool shard_begin_cases(Job *job, const char *work, Error *err);
/* Stores `json` as the job's result, if its beginning was recorded, and deletes `json`. Returns `ok`, or
 * false if the storing fails. */
bool shard_end(Job *job, cJSON *json, bool ok, Error *err);
