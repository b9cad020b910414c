/* The one way in which every report states a change, as in
 *
 *     generation in tg64 is 5.2 times slower (127 → 24.6 tok/s), likely 4.9 to 5.5 times
 *
 * A time or a speed is "slower" or "faster" by the ratio of the larger value to the smaller: in percent up to
 * 1.2, and as a factor from there. Memory and the like are "2.1 times the memory" or "12% less memory". A
 * count or a percentage changes by a difference, as in "82 points lower".
 *
 * A metric may be METRIC_COUNT, for a figure that is not known; that is "higher" or "lower". The caller frees
 * every `char *`. */
#pragma once

#include "results/record/metric.h"
#include "results/record/verdict.h"

/* Make it with one of the next three functions, so that its values agree with its size. */
typedef struct {
    Metric metric;
    /* The growth in cost, so worse is positive. If neither direction is better, the growth of the figure. */
    Slowdown slowdown;
    double base, head; /* in the metric's unit; NaN if they are not known */
    double base_cost;  /* what the slowdown is a percentage of, in the metric's cost unit; or NaN */
} Change;

/* Head's value is moved to where the slowdown puts it; see metric_align_values. Any number may be NaN. */
Change change_of(Metric metric, Slowdown slowdown, double base, double head, double base_cost);
/* A change whose values are not known. */
Change change_of_slowdown(Metric metric, Slowdown slowdown);
/* The change from one value to another, with no interval. */
Change change_between(Metric metric, double base, double head);

/* "first token" for ttft_ms. It is a singular noun. */
const char *metric_plain_name(Metric metric);
/* "24.6 tok/s" or "84%"; "-" for NaN. */
char *value_text(Metric metric, double value);

/* The pieces, for the cells of a table. Each is "-" if it is not known. */
/* "5.2 times slower", "3.1% faster", "2.1 times the memory", "82 points lower" or "no change". */
char *change_size_text(Change change);
/* "127 → 24.6 tok/s". */
char *change_values_text(Change change);
/* "4.9 to 5.5 times", "1.2% faster to 3.4% slower", "at least 3.1 times" or "too few pairs". */
char *change_interval_text(Change change);
/* The smallest slowdown that counts: "3%", or "+500 ms" where it is a floor. */
char *change_threshold_text(Change change, double threshold_pct);

/* Adds two cells: the size, and its interval. */
void change_add_cells(Strings *cells, Change change);
/* The verdict's name, with "worse" and "better" for a metric that is not a time. */
const char *change_verdict_name(Metric metric, Verdict verdict);

/* "5.2 times slower (127 → 24.6 tok/s), likely 4.9 to 5.5 times", without the parts that are not known. */
char *change_phrase(Change change);
/* The clause at the top of this file. `case_name` may be NULL or empty. */
char *change_clause(Change change, const char *case_name);
/* The same with only the size, for a status or a progress line: "generation in tg64 is 5.2 times slower". */
char *change_short_clause(Change change, const char *case_name);
