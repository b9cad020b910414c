/* Figures and findings as every report words them. Returned texts are the caller's to free. */
#pragma once

#include "results/record/finding.h"
#include "results/record/verdict.h"

/* A bound above this says nothing. */
#define HUGE_PCT 1e4

/* At least three significant digits, and never an exponent. */
char *number_text(double value);
/* Rounded up to what a person would say, and what --budget reads: "40s", "7m" or "2h". */
char *duration_text(double seconds);
/* With its sign, or "-" for NaN. */
char *change_text(double pct);
char *interval_text(Slowdown slowdown);
char *threshold_text(double pct);
/* Cuts `text` in place to `longest` bytes, which is at least 3, between characters and with "..." at its end.
 */
void shorten(char *text, size_t longest);

/* One line, with its code and, for a cause, how sure it is and what it costs. */
char *finding_text(const Finding *finding);
void notes_add_findings(Strings *notes, const Findings *findings);
/* One line for an item of a run's `unchecked`. */
char *unchecked_text(const char *what);
