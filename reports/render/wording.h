/* The wording of numbers that all reports use. The caller frees every returned text. */
#pragma once

#include "reports/render/finding_wording.h"
#include "results/record/verdict.h"

/* An upper bound above this percentage tells the reader nothing, so it is not shown. */
#define HUGE_PCT 1e4

/* At least three significant digits, and never an exponent. */
char *number_text(double value);
/* Rounded up to a plain time that --budget accepts, such as "40s", "7m" or "2h". */
char *duration_text(double seconds);
/* Cuts `text` in place to `longest` bytes, which must be at least 3. A text that is cut ends with "...", and
 * no character is split. */
void shorten(char *text, size_t longest);

/* Appends ", about 40 s left" or the like to a progress line, or nothing if the time is not known. */
void progress_add_time_left(Buf *line, double seconds);
/* The "s" of a regular plural, or "". */
const char *plural(size_t count);
