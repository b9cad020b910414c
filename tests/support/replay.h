/* Runs the real comparison on recorded timings of a target against itself, with a known difference added to
 * head.
 *
 * Each replay begins at a random place in the recording, follows it in order of time, and wraps round at its
 * end. When the simulated sides restart, the replay moves on to the next recorded start, unless the current
 * one has enough pairs left. Both recorded processes ran the same program, so which of them plays base is
 * drawn for each start. With the pairing "restarting", a request gets the timing that was recorded at the
 * same time on the clock. */
#pragma once

#include "tests/support/simulation.h"

typedef struct {
    const char *recording; /* a file in tests/bench/noise, named NAME.CASE.csv */
    Pairing pairing;
    const char *fallback; /* a recording of the same case, for whole pairs after slicing ends; or NULL */
    double extra_pct;     /* head does this much more work */
    double start_pct;     /* the standard deviation between starts, on both sides */
    double first_wait_ms, token_wait_ms; /* head's waits, as in a Script */
    bool spinner;
    bool as_recorded; /* never swap the recorded sides, so that a bias in the recording shows */
    double threshold_pct, budget_s, load_s; /* 0 for 3%, the default budget and the engine's load time */
    /* Run an endurance case, with the alpha that it has in the default gate. The next four fields give head
     * stalls and ageing. */
    bool endurance;
    double stall_pct, pause_pct, stall_ms, ageing_pct;
    double other_rows; /* that share the alpha, unless it is an endurance case */
    int64_t replays, seed;
} Scenario;

typedef struct {
    size_t verdicts[VERDICT_BROKEN + 1];
    size_t sliced;  /* replays that were sliced to the end */
    size_t sized;   /* replays that reported head's wait to within 20% */
    size_t held_up; /* replays that could not rule out a large slowdown, for which a gate exits with 3 */
    size_t most_starts;
    double median_s, longest_s;
} ReplayTally;

ReplayTally replay(const Scenario *scenario);

/* The steps of replay(), for running many different comparisons on one recording. A `gate` of 0 gates the
 * usual metrics. */
void replay_begin(const Scenario *scenario);
Measurement *replay_comparison(const Scenario *scenario, MetricSet gate, size_t fixed_blocks);
/* In place of replay_comparison: gives each request of any target the noise that was recorded at the same
 * time on the clock, from a new random place on. Returns a script with the recorded target's usual times. */
Script replay_by_the_clock(const Scenario *scenario);
const char *replay_case_name(void);
void replay_end(void);
