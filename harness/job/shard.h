/* A job's share of work that is split over machines, and the record by which `merge` finds it. */
#pragma once

#include "harness/job/job.h"

/* --shard, for a JobOptions. */
extern const Option SHARD_OPTIONS[];

bool shard_read(Job *job, Error *err);
/* Whether the job takes the item at this place in a list. */
bool shard_takes(const Job *job, size_t index);
/* Records that the job has begun, if it is a shard or `work` is given. That, the suite, the targets and the
 * options must be the same in every shard. The store must be open. */
bool shard_begin(Job *job, const char *work, Error *err);
/* The same, and it leaves the job only its own cases. */
bool shard_begin_cases(Job *job, const char *work, Error *err);
/* Records the result if the beginning was, and deletes it. Returns `ok`, unless that fails. */
bool shard_end(Job *job, cJSON *json, bool ok, Error *err);
