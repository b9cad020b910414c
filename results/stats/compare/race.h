/* The statistics of a race, which looks for the cheapest of many entrants and stops measuring those that
 * cannot be it. In each round every contender gets one value, the logarithm of its cost, and the noise that a
 * round's values share cancels. docs/internals/method.md explains the test.
 *
 * With a chance of 95%, over all entrants and all analyses, the truly best entrant is never dropped and
 * every interval holds. Everything here is pure arithmetic. */
#pragma once

#include <stdbool.h>

#include "results/stats/basic/interval.h"

enum { RACE_MOST_ROUNDS = 64 };

typedef enum { ENTRANT_CONTENDS, ENTRANT_DROPPED, ENTRANT_EXCLUDED } EntrantState;

typedef struct {
    EntrantState state;
    double log_costs[RACE_MOST_ROUNDS];
    size_t rounds;    /* how many values it has */
    size_t beaten_by; /* for a dropped entrant, the one that was proven better */
} Entrant;

/* The caller owns `entrants`, which begin zeroed. For each round, it appends a value to every contender that
 * it does not exclude, and then raises `rounds`. */
typedef struct {
    Entrant *entrants;
    size_t count;
    size_t rounds;
} Race;

/* Whether the rounds so far call for an interim analysis. */
bool race_is_at_analysis(const Race *race);
/* Drops each contender that another is proven to beat. Call it only at an interim analysis, or once after
 * the last round. */
void race_drop_losers(Race *race);
/* Takes out an entrant for a reason other than its cost. If it has beaten others, the race goes back to the
 * first analysis at which it did so, and those that were dropped since contend again. */
void race_exclude(Race *race, size_t entrant);
size_t race_contenders(const Race *race);
/* The contender with the lowest mean. There must be a contender. */
size_t race_leader(const Race *race);
/* How far an entrant that is not excluded lies behind, as a difference of logarithms. The estimate is its
 * distance from the leader. The bounds are on its distance from the truly best entrant, so the leader's upper
 * bound is the most that choosing it can lose. That bound is infinite after a single round. */
Interval race_gap(const Race *race, size_t entrant);
