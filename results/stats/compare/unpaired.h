/* Comparing two sheets that were measured at different times. What drifted between them cannot be seen in
 * either, so it is taken to be as large as on a shared machine. */
#pragma once

#include "results/record/summary_table.h"

/* The s.d. of the log ratio of two llama-bench runs of one build, for the prompt. Generation had 0.14, but
 * with long tails: its worst pairs were as far apart as the prompt's. */
#define UNPAIRED_DRIFT 0.23

typedef struct {
    const SummaryResult *sides[2]; /* the first of each side's repeats */
    Metric metric;
    double levels[2]; /* geometric means over the repeats */
    bool same_case;
    bool same_work; /* if not, there is no interval */
    Slowdown slowdown;
    double threshold_pct;
    Verdict verdict; /* never VERDICT_SAME */
    double standard_error;
} UnpairedRow;

/* Borrows the entries of both sheets. */
typedef struct {
    UnpairedRow *rows;
    size_t row_count;
    Verdict verdict;
    SummaryTable notes; /* has only findings */
} Unpaired;

/* With `cases`, only those are compared. It fails if the sheets have nothing in common. Release `result`
 * afterwards, even then. */
bool unpaired_compare(Unpaired *result, const SummaryTable summaries[2], const Strings *cases,
                      const Thresholds *thresholds, Error *err);
void unpaired_release(Unpaired *result);
