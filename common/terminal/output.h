/* Writes to standard output without a buffer. The first failure is remembered, and nothing is written after
 * it. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

/* Call this first in a program. Afterwards a closed pipe or a limit on file size makes a write fail, and does
 * not kill the process. It also opens /dev/null on any standard descriptor that is closed, so that a file
 * opened later cannot take that number. */
void output_prepare(void);
/* Both return false once the reader has closed the pipe or a write has failed. The caller can then stop
 * producing output. */
bool output_write(const char *bytes, size_t length);
bool output_is_open(void);
/* Fails if a write failed. A reader that closed the pipe early, as `head` does, is not a failure. */
bool output_check(Error *err);
