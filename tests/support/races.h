/* Runs the real race of `tokpace tune` on simulated targets. */
#pragma once

#include "harness/tune/tune.h"
#include "tests/support/replay.h"

/* Races one target for each script on e2e_ms, with a threshold of 3%. Unless `config` says otherwise, a
 * target takes no memory. Release `tuning` afterwards. */
bool sim_race(const char *case_name, const Script *scripts, size_t count, TuneConfig config, Tuning *tuning,
              Error *error);

/* Each count is a number of replays. */
typedef struct {
    size_t exact;   /* a truly best combination won */
    size_t near;    /* the winner was within 3% of it */
    size_t dropped; /* the first of the truly best was dropped */
    size_t covered; /* all the intervals held */
    size_t settled;
    size_t run_near;              /* the lowest median of `tokpace run` was within 3% of the best */
    double ties, seconds, full_s; /* means */
    double run_s;                 /* the mean time of `tokpace run` on the same combinations and case */
} RaceTally;

/* Races a sweep on recorded noise. `sweep` gives the extra time of each value of each setting in percent, as
 * in "0/80,0/5/10", and a combination's extras multiply. With the pairing "restarting", only one combination
 * fits in memory. */
RaceTally replay_races(const Scenario *scenario, const char *sweep);
