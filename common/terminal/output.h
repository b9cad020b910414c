/* Standard output, unbuffered. The first failure is remembered, and nothing is written after it. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

/* Call it first. A closed pipe or a limit on files' size then fails a write, and does not end the process. A
 * standard descriptor that was closed cannot be taken by a file that is opened later. */
void output_prepare(void);
/* Both are false once the reader has left or a write has failed: there is then no need to go on. */
bool output_write(const char *bytes, size_t length);
bool output_is_open(void);
/* Fails if a write did. A reader that has seen enough, such as head, is no failure. */
bool output_check(Error *err);
