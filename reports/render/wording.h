/* The wording of numbers and findings that all reports use. The caller frees every returned text. */
#pragma once

#include "results/record/finding.h"
#include "results/record/verdict.h"

/* An upper bound above this percentage tells the reader nothing, so it is not shown. */
#define HUGE_PCT 1e4

/* At least three significant digits, and never an exponent. */
char *number_text(double value);
/* Rounded up to a plain time that --budget accepts, such as "40s", "7m" or "2h". */
char *duration_text(double seconds);
/* A percentage with its sign, or "-" for NaN. */
char *change_text(double pct);
char *interval_text(Slowdown slowdown);
char *threshold_text(double pct);
/* Cuts `text` in place to `longest` bytes, which must be at least 3. A text that is cut ends with "...", and
 * no character is split. */
void shorten(char *text, size_t longest);

/* One line with the finding's code, evidence and remedy. A cause also says how certain it is, and
 * how large. */
char *finding_text(const Finding *finding);
void notes_add_findings(Strings *notes, const Findings *findings);
/* One line for an item of a run's `unchecked`. */
char *unchecked_text(const char *what);
