/* Cuts a very large log down to the lines that a pattern might match.
 *
 * Repairing a log and running every regular expression over it is too slow for 100 MB. So one pass over the
 * raw bytes looks only for the literal text that each pattern starts with. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

/* Returns the lines around the last few occurrences of each pattern, for the caller to free. The size of the
 * result is bounded, whatever the size of the log. `formats` ends with NULL. */
char *log_excerpt(const LogFormat *const *formats, const char *bytes, size_t size);
