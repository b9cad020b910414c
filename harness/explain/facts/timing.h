/* One target's measurements, reduced to what the rules reason with. What is not known is NaN. */
#pragma once

#include <math.h>

#include "results/record/explanation.h"
#include "results/record/run.h"

/* Medians over one case's whole requests, in ms. */
typedef struct {
    const Measurement *measurement;
    const Result *result;
    double prompt_tokens, tokens;
    double first_ms, token_ms;
    double burst; /* the tokens in the read that a token came in, on average */
    /* By the engine's own account. All but the first two are for each token. */
    double own_prompt_ms, own_load_ms, own_decode_ms, own_sample_ms, transit_ms, round_trips, bytes;
} Timing;

/* Of the finished cases that send one request at a time. */
typedef struct {
    Timing *items;
    size_t count;
    /* Those at depth 0 that suit each purpose; any may be NULL. */
    const Timing *shortest, *longest, *reconnected, *greedy, *sampled;
} Timings;

static inline double known_or_zero(double value) {
    return isnan(value) ? 0 : value;
}

/* The subject's result in a finished case that sends one request at a time, or NULL. */
const Result *timed_result(const Measurement *measurement, size_t target_index);
Timings timings_of(const Run *run, size_t target_index);
Breakdown timings_break_down(const Timings *timings);
/* Whether many tokens came at once, although each took long enough to be read by itself. */
bool timing_is_buffered(const Timing *timing);
/* The same case in the other list, or NULL. */
const Timing *timings_twin(const Timings *timings, const Timing *timing);
/* The row of its comparison, or NULL. */
const MetricComparison *timing_row(const Timing *timing, Metric metric);
/* What head adds to that row, in its cost unit, if it is slower. */
double timing_added(const Timing *timing, Metric metric);
