/* Chooses what to profile after a comparison: which cases, which of their phases, and how to pair them. These
 * are pure functions. */
#pragma once

#include "results/record/run.h"

/* Which rows of a comparison call for a profile. Only the times of requests ever do. */
typedef enum {
    PROFILE_NOTHING,
    PROFILE_SLOWER,     /* the gated rows whose verdict is "slower" */
    PROFILE_SUSPECTED,  /* also those that are unsure, and seem slower by more than their threshold */
    PROFILE_EVERYTHING, /* all the gated rows */
} ProfileScope;

enum { MOST_PROFILED_CASES = 3 };

typedef struct {
    Case spec; /* with fewer tokens than the measured case, if `is_shortened` */
    bool is_shortened;
    Pairing pairing;
    bool phases[PROFILED_PHASES];
    /* The fraction by which each phase is slower. If nothing is, that by which it would have to be. */
    double slowdowns[PROFILED_PHASES];
    double pair_s; /* how long one request to each side should take */
} ProfiledCase;

typedef struct {
    ProfiledCase cases[MOST_PROFILED_CASES]; /* the most slowed first */
    size_t count;
} ProfilePlan;

/* The largest of its phases' slowdowns. */
double profiled_case_slowdown(const ProfiledCase *profiled);
/* The plan is empty if no row calls for a profile. Requests that are too long for the budget are shortened.
 */
ProfilePlan profile_plan(const Run *run, ProfileScope scope, double budget_s);
