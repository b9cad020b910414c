/* Finding words and numbers in repaired text, whatever its spacing and locale.
 *
 * In a pattern, a space stands for any white space or none, '%' for a count, and '#' for a real number or
 * for "inf" or "nan", which give NaN. Digits may be grouped, and the decimal mark may be a comma. The numbers
 * go to `values` in order. End a pattern with a word, so that a number that was cut short does not match. */
#pragma once

#include <stdbool.h>

/* What follows the match at `at`, or NULL if there is none. */
const char *scan(const char *at, const char *pattern, double *values);
/* The same for the first match from `at` on, whose start goes to `*start`. The pattern begins with a word. */
const char *scan_find(const char *at, const char *pattern, double *values, const char **start);
/* Whether all of `text` matches. */
bool scan_whole(const char *text, const char *pattern, double *values);
/* Whether `word` comes before `at`, with only white space between. */
bool scan_follows(const char *text, const char *at, const char *word);
