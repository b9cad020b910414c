/* Cuts a very large log down to the lines that a pattern might match.
 *
 * Repairing a log and running every regular expression over it is too slow for 100 MB. So one pass over the
 * raw bytes looks only for the literal text that each pattern starts with. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

/* Returns the lines around the latest occurrences of each pattern, for the caller to free. The size of the
 * result is bounded, whatever the size of the log. `complete` is set to whether every occurrence fitted. */
char *log_excerpt(LogPatterns patterns, const char *bytes, size_t size, bool *complete);
