/* The cache of built and fetched versions, each in a folder of its own, and of the clones in which they are
 * built. Hold the cache's lock while changing it, and take that lock after the machine's. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

enum { DEFAULT_CACHE_MB = 10000 };
/* A version's folder is complete once it has this file. The file holds the folder's size in KiB, and its
 * modification time is that of the version's latest use. */
#define BUILD_STAMP ".tokpace-built"
/* The folder of the machine's cache in which ccache keeps objects. */
#define OBJECT_CACHE "objects"

typedef struct {
    size_t count;
    int64_t bytes;
} CacheUse;

/* Waits for other users of this cache. The machine's lock is not enough, since containers may share a cache
 * and have a machine lock each. Returns a descriptor for lock_release, or -1. */
int build_cache_lock(void);
/* Fails if this tokpace was started by another one that holds the lock of the same cache. */
bool build_cache_is_ours(Error *err);
/* The folder, to be freed, for the version that `identity` describes completely. */
char *build_cache_folder(const char *identity);
/* Whether a version's folder is complete. If so, the version counts as just used. */
bool build_cache_claim(const char *folder);
/* Removes incomplete folders, and then the least recently used until the cache is within the limit. The
 * folders in `kept` always stay. */
void build_cache_trim(int64_t limit_bytes, const Strings *kept);
CacheUse build_cache_use(void);
/* The folder, to be freed, of our own clone of the repository at `source`. */
char *build_cache_checkout(const char *source);
/* Removes a folder of the cache, with all that it holds. */
bool build_cache_remove(const char *folder);
/* Takes the lock, and removes every version and checkout. */
bool build_cache_clear(Error *err);
