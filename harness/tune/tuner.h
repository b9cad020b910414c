/* The state of a race, and the steps that only the files of this folder call. */
#pragma once

#include "harness/tune/tune.h"
#include "results/stats/compare/race.h"

/* One combination of settings. */
typedef struct {
    RunningTarget *side;
    Measurement *measurements; /* one for each case */
    char *skipped;             /* why it is out of the race, or NULL */
    bool is_broken;            /* it was skipped for its output, and not for a failure */
    double log_cost;           /* in the latest round that it served */
    int64_t peak_bytes;
    size_t output_checks; /* how often its output has been in doubt */
    /* The time that it has spent on starting, warming up and stopping, and on its turns. */
    double restarts_s, turns_s;
    size_t turns;
} Candidate;

typedef struct {
    const TuneConfig *config;
    Tuning *tuning;
    MeasureContext *measuring;
    Candidate *candidates; /* in the order of the run's targets and of the race's entrants */
    Race race;
    Rng rng;
    size_t blocks; /* the rounds that were measured, including those that only checked the output */
    size_t round_turns[RACE_MOST_ROUNDS];
} Tuner;

/* How long that many starts and turns take, at the pace of a candidate that has served a round. */
static inline double candidate_seconds(const Candidate *candidate, size_t starts, size_t turns) {
    return candidate->restarts_s * (double)starts / (double)candidate->side->starts +
           candidate->turns_s * (double)turns / (double)candidate->turns;
}

/* Starts each of these candidates afresh, gives it `*turns` turns and stops it again. A turn is one sample of
 * every case. If `*turns` is 0, it is chosen from their pace and set. Afterwards each candidate has either a
 * `log_cost` or a reason in `skipped`. This reorders `members`, and fails only if the race cannot go on. */
bool round_measure(Tuner *tuner, Candidate **members, size_t count, size_t *turns, Error *err);
/* Gives a reason in `skipped` to each candidate whose replies are proven worse than another's. Where that is
 * in doubt, it first measures more replies. */
bool broken_output_skip(Tuner *tuner, Error *err);
/* Fills in the tuning's ranking and its totals. */
void ranking_fill(const Tuner *tuner);
