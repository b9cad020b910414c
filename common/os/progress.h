/* How long work tells the user where it is. Libraries call these; the program decides what is shown.
 * A NULL Progress shows nothing. */
#pragma once

#include "common/util/error.h"

typedef struct {
    /* A passing state, which the next one replaces. "" clears it. */
    void (*status)(const char *text);
    /* Something that the user must see, on a terminal or not. */
    void (*notice)(const char *text);
} Progress;

void progress_status(const Progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_notice(const Progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_clear(const Progress *progress);

/* Writes to standard error; states appear only if that is a terminal. */
extern const Progress PROGRESS_STDERR;
