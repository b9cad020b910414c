/* Joining stores. The order does not matter, and nor does joining one twice. */
#pragma once

#include "results/store/store.h"

/* Adds all that the store at `path` holds, in one transaction, and leaves that file as it is. Adds the job
 * that it was last a shard of to `jobs`; if that is NULL, outcomes are left out. Adds the new runs to
 * `*runs`. */
bool store_merge(Store *store, const char *path, Strings *jobs, size_t *runs, Error *err);
