/* How a long task reports its progress to the user. Library code calls these functions, and the program
 * decides what is shown by the Progress that it passes in. A NULL Progress shows nothing. */
#pragma once

#include "common/util/error.h"

typedef struct {
    /* Shows a status line, which the next status replaces. "" clears the line. */
    void (*status)(const char *text);
    /* Shows a message that the user must see, on a terminal or not. */
    void (*notice)(const char *text);
} Progress;

void progress_status(const Progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_notice(const Progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_clear(const Progress *progress);
