/* Compares two summary tables that were measured at different times, such as two pasted llama-bench outputs.
 * Neither table shows how much the machine's speed drifted between them, so the drift is assumed to be as
 * large as on a shared machine. */
#pragma once

#include "results/record/summary_table.h"

/* The standard deviation of the log ratio of two llama-bench runs of one build, as measured for the prompt.
 * It is used for generation too: that had 0.14, but with such long tails that its worst pairs were as far
 * apart. */
#define UNPAIRED_DRIFT 0.23

typedef struct {
    const SummaryResult *sides[2]; /* the first of each side's repeats */
    Metric metric;
    double levels[2]; /* geometric means over the repeats */
    bool same_case;
    bool same_work; /* the cases are the same or nearly so; if not, there is no interval */
    Slowdown slowdown;
    double threshold_pct;
    Verdict verdict; /* never VERDICT_SAME */
    double standard_error;
} UnpairedRow;

/* The rows point into both summary tables, which must outlive them. */
typedef struct {
    UnpairedRow *rows;
    size_t row_count;
    Verdict verdict;
    SummaryTable notes; /* has only findings */
} Unpaired;

/* If `cases` is not empty, only those cases are compared. This fails if the tables have nothing in common.
 * Release `result` afterwards, even after a failure. */
bool unpaired_compare(Unpaired *result, const SummaryTable summaries[2], const Strings *cases,
                      const Thresholds *thresholds, Error *err);
void unpaired_release(Unpaired *result);
