/* Numbers as spreadsheets save them, in any locale. One cell may not show its decimal mark, so the caller
 * settles that from others. */
#pragma once

#include <stdbool.h>

/* The decimal mark that `text` shows to be in use: '.', ',', or 0 for "12" and "1.234". */
char decimal_mark_of(const char *text);
/* Reads all of `text`, whose digits may be grouped in threes by the other mark, spaces or apostrophes. */
bool decimal_read(const char *text, char mark, double *value);
