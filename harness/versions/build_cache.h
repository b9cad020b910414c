/* Built and fetched versions, each in a folder of the cache, and the checkouts in which they are built.
 * Callers hold the machine's lock. */
#pragma once

#include <stdint.h>

#include "common/base/buf.h"

enum { DEFAULT_CACHE_MB = 10000 };
/* A version's folder is whole once it has this file, which holds its size in KiB. Its time is the latest use.
 */
#define BUILD_STAMP ".tokpace-built"

typedef struct {
    size_t count;
    int64_t bytes;
} CacheUse;

/* The folder, to be freed, for the version that `identity` describes completely. */
char *build_cache_folder(const char *identity);
/* Whether that folder is whole; if so, it counts as just used. */
bool build_cache_claim(const char *folder);
/* Removes what is not whole, and then the least recently used, down to the limit. Those in `kept` stay. */
void build_cache_trim(int64_t limit_bytes, const Strings *kept);
CacheUse build_cache_use(void);
/* The folder, to be freed, of our own clone of the repository at `source`. */
char *build_cache_checkout(const char *source);
/* Removes every version and checkout. */
bool build_cache_clear(Error *err);
