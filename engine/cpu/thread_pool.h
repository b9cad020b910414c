/* A thread pool for short jobs in quick succession. The caller works too. Workers spin for a moment after
 * a job and then sleep, so an idle pool uses no CPU. One thread submits jobs. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

typedef struct Pool Pool;

/* Does the items from `begin` up to `end`. `thread` is below the pool's size. */
typedef void PoolTask(void *context, size_t begin, size_t end, size_t thread);

Pool *pool_new(size_t threads, Error *err);
size_t pool_size(const Pool *pool);
/* Runs `task` over `count` items, `grain` at a time, and returns when all are done. */
void pool_for(Pool *pool, size_t count, size_t grain, PoolTask *task, void *context);
/* Sends the workers to sleep at once, when the CPUs are needed elsewhere before the next job. */
void pool_rest(Pool *pool);
void pool_free(Pool *pool);
