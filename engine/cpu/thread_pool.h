/* A thread pool for short jobs in quick succession. Only one thread may submit jobs, and that thread takes
 * part in the work. After a job the workers spin briefly and then sleep, so an idle pool uses no CPU. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

typedef struct ThreadPool ThreadPool;

/* Processes the items from `begin` up to, and not including, `end`. `thread` is less than the pool's size. */
typedef void PoolTask(void *context, size_t begin, size_t end, size_t thread);

ThreadPool *pool_new(size_t threads, Error *err);
size_t pool_size(const ThreadPool *pool);
/* Runs `task` over `count` items, in multiples of `grain`, and returns when all are done. Each thread gets
 * mostly consecutive items, and the same ones whenever the count and the grain are the same. */
void pool_for(ThreadPool *pool, size_t count, size_t grain, PoolTask *task, void *context);
/* Makes the workers sleep at once, without spinning. Call it when something else needs the CPUs before the
 * next job. */
void pool_sleep(ThreadPool *pool);
void pool_free(ThreadPool *pool);
