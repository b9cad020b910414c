/* The statistics of a search for the highest rate that meets the goals: whether one rate meets them, and
 * which to try next. docs/capacity.md explains both. Everything here is pure arithmetic. */
#pragma once

#include "results/record/capacity.h"
#include "results/record/sample.h"

/* A rate gets at least the first number of rounds before it can be said to meet the goals. */
enum { FEWEST_RATE_ROUNDS = 3, MOST_RATE_ROUNDS = 6 };
/* The rounds become this many times as long whenever a search is reopened. */
enum { ROUND_GROWTH = 3 };

/* The steady part of one round, which leaves out the idle server at its start and at its end. */
typedef struct {
    size_t requests, within_goal;
    double queue_growth; /* the slope of a request's time against the time at which it was due */
} SteadyPart;

SteadyPart steady_part_of(const Round *round, const Case *spec);
/* The fewest requests in a round with which FEWEST_RATE_ROUNDS can prove that a rate meets the goals. */
size_t rate_fewest_requests(double attainment_pct);
/* Sets the trial's figures and its verdict from its first `trial->rounds` rounds, of which there are at least
 * one and at most MOST_RATE_ROUNDS. */
void rate_judge(RateTrial *trial, const SteadyPart *rounds, double attainment_pct);
/* Gives the next rate to try, which is within the bracket so far, has three significant digits and lies
 * between `lowest` and `highest`. If there is none, it sets the search's ending and gives 0. There must be a
 * trial. */
double rate_search_next(Capacity *capacity, double lowest, double highest);
/* Forgets the unsure rates within a bracket that has both ends, so that the search can go on with longer
 * rounds. */
void rate_search_reopen(Capacity *capacity);
/* Rounds to three significant digits. */
double rate_rounded(double rate);
