/* Built and fetched versions, each in a folder of the cache, and the checkouts in which they are built.
 * Callers that change it hold its lock, which they take after the machine's. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

enum { DEFAULT_CACHE_MB = 10000 };
/* A version's folder is whole once it has this file, which holds its size in KiB. Its time is the latest use.
 */
#define BUILD_STAMP ".tokpace-built"

typedef struct {
    size_t count;
    int64_t bytes;
} CacheUse;

/* Waits for others that use this cache, and may have another machine lock, as containers do. Returns a
 * descriptor for lock_release, or -1. */
int build_cache_lock(void);
/* False in a tokpace that another one started, while that one is using the same cache. */
bool build_cache_is_ours(Error *err);
/* The folder, to be freed, for the version that `identity` describes completely. */
char *build_cache_folder(const char *identity);
/* Whether that folder is whole; if so, it counts as just used. */
bool build_cache_claim(const char *folder);
/* Removes what is not whole, and then the least recently used, down to the limit. Those in `kept` stay. */
void build_cache_trim(int64_t limit_bytes, const Strings *kept);
CacheUse build_cache_use(void);
/* The folder, to be freed, of our own clone of the repository at `source`. */
char *build_cache_checkout(const char *source);
/* Removes a folder of the cache, with all that it holds. */
bool build_cache_remove(const char *folder);
/* Takes the lock, and removes every version and checkout. */
bool build_cache_clear(Error *err);
