/* Joins stores. The result does not depend on the order, repetition or grouping of the merges. */
#pragma once

#include "results/store/store.h"

/* Adds all that the store at `path` holds, in one transaction, and leaves that file as it is. The file may
 * also be a log with rescued runs, each of which is merged as a store of its own.
 *
 * If the source's latest outcome is a shard, the shard's job is added to `jobs`. If `jobs` is NULL, outcomes
 * are not merged. `*runs` grows by the number of runs that are new, whole or in part. */
bool store_merge(Store *store, const char *path, Strings *jobs, size_t *runs, Error *err);
