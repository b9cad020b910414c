/* Runs the real comparison loop on recorded timings of a target against itself, with a difference planted.
 *
 * Each replay begins at a random start of the recording, and goes on in order of time, round to its
 * beginning. A restart moves on to the next recorded start, unless this one has pairs enough left. Which of
 * the two recorded processes is the base is drawn for each start, since they ran the same program. Restarting
 * reads the recording by the clock. */
#pragma once

#include "tests/support/simulation.h"

typedef struct {
    const char *recording; /* a file in tests/bench/noise, whose name ends in its case: NAME.CASE.csv */
    Pairing pairing;
    const char *fallback; /* another of the same case, for whole pairs once slicing has ended; or NULL */
    double extra_pct, start_pct, first_wait_ms, token_wait_ms;
    bool spinner;
    bool as_recorded; /* the sides are never swapped, so a bias of the harness would show */
    double threshold_pct, budget_s, load_s; /* 0 for 3%, the default budget and the engine's load time */
    /* The case is an endurance case with the default gate's share of the error, and the next four are
     * planted. */
    bool endurance;
    double stall_pct, pause_pct, stall_ms, ageing_pct;
    int64_t replays, seed;
} Scenario;

typedef struct {
    size_t verdicts[VERDICT_BROKEN + 1];
    size_t sliced;  /* replays that were sliced to the end */
    size_t sized;   /* those that reported a planted wait within 20% */
    size_t held_up; /* those that were unsure and could be large, for which a gate exits with 3 */
    size_t most_starts;
    double median_s, longest_s;
} Tally;

Tally replay(const Scenario *scenario);

/* The same in parts, for many different comparisons on one recording. A `gate` of 0 is the usual one. */
void replay_begin(const Scenario *scenario);
Measurement *replay_comparison(const Scenario *scenario, MetricSet gate, size_t fixed_blocks);
void replay_end(void);
