/* Which shapes may start at a place, by its first three bytes, so that one pass looks for them all. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

enum { MOST_PATTERNS = 255, INDEX_BITS = 15 };

/* Shapes are numbered from 1, and 0 ends a chain. */
typedef struct {
    uint8_t first[1 << INDEX_BITS], next[MOST_PATTERNS + 1];
    const LogPattern *patterns[MOST_PATTERNS + 1];
    const LogFormat *readers[MOST_PATTERNS + 1];
} LogPatternIndex;

void log_pattern_index_init(LogPatternIndex *index, const LogFormat *const *readers);

static inline size_t log_pattern_index_slot(const char *at) {
    const uint8_t *bytes = (const uint8_t *)at;
    return ((size_t)bytes[0] << 10 ^ (size_t)bytes[1] << 5 ^ bytes[2]) % (1 << INDEX_BITS);
}
