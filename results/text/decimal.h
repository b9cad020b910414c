/* Reads numbers that have a decimal point or a decimal comma, and perhaps digits grouped in threes. */
#pragma once

#include "common/util/regex.h"

/* The decimal separator that `text` proves to be in use: '.' or ','. It is 0 for "12" and for "1.234", and
 * the caller must then settle the separator from other values. */
char decimal_separator_of(const char *text);
/* Reads all of `text`. Its digits may be grouped by the other separator, by spaces or by apostrophes. */
bool decimal_read(const char *text, char separator, double *value);

/* Pieces of regular expressions for the numbers that programs print. Each is one capturing group. A pattern
 * should go on with a word after a number, so that a number that was cut short does not match. */
#define PRINTED_COUNT "(\\d{1,20}+)"
#define PRINTED_REAL                                                                                         \
    "((?>[-+]?(?i:inf|nan)(?:\\(ind\\))?|\\d{1,20}(?:[.,' ]\\d{3}(?!\\d)){0,6}(?:[.,]\\d{1,20})?))"

/* The value of such a group. It is NaN for "inf" and "nan", and for a group that took no part in the match.
 * The programs always print a real number with decimals, so a lone separator is the decimal one. */
double printed_number(const RegexMatch *match, size_t group);
/* Whether such a group ends with two decimals. Where a program always prints two, a number with any other
 * count of them was cut short or wrapped. */
bool printed_has_two_decimals(RegexGroup number);
/* Whether all of `text` matches PRINTED_REAL. */
bool printed_number_read(const char *text, double *value);
