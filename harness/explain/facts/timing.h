/* One target's measurements, reduced to the times that the rules use. A number that is not known is NaN. */
#pragma once

#include <math.h>

#include "results/record/explanation.h"
#include "results/record/run.h"

/* The medians over one case's requests. Warm-up and sliced requests are left out. */
typedef struct {
    const Measurement *measurement;
    const Result *result;
    double prompt_tokens, tokens;
    double first_ms; /* the time to the first token */
    double token_ms; /* the time for each later token */
    double burst;    /* how many tokens arrived together, averaged over the tokens */
    /* From the engine's own timers. */
    double timer_prompt_ms, timer_load_ms;   /* per request */
    double timer_decode_ms, timer_sample_ms; /* per token */
    double transit_ms, round_trips, bytes;   /* the traffic with RPC workers, per token */
} Timing;

/* The timings of the finished cases that send one request at a time. */
typedef struct {
    Timing *items;
    size_t count;
    /* These point to cases at depth 0, and any may be NULL. */
    const Timing *shortest, *longest; /* by the length of the prompt, among the greedy cases */
    const Timing *reconnected;        /* opens a new connection for each request */
    const Timing *greedy;             /* the greedy case that generates after the shortest prompt */
    const Timing *sampled;            /* the slowest case that samples */
} Timings;

static inline double known_or_zero(double value) {
    return isnan(value) ? 0 : value;
}

/* The target's result, if the case is finished; otherwise NULL. */
const Result *finished_result(const Measurement *measurement, size_t target_index);
/* The target's result, if the case is finished and sends one request at a time; otherwise NULL. */
const Result *timed_result(const Measurement *measurement, size_t target_index);
/* The numbers of one request that ran whole. Its `measurement` and `result` are NULL. */
Timing timing_of_request(const Sample *sample, const Case *spec);
/* The caller frees the result's `items`. */
Timings timings_of(const Run *run, size_t target_index);
Breakdown timings_break_down(const Timings *timings);
/* Whether many tokens arrived together, although each took long enough to be read separately. */
bool timing_is_buffered(const Timing *timing);
/* The entry of `timings` for that case, or NULL. */
const Timing *timings_of_case(const Timings *timings, const Measurement *measurement);
