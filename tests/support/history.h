/* Runs the real search over a made-up history of 85 commits, each of whose comparisons is a replay. */
#pragma once

#include "tests/support/replay.h"

/* The commit that another row's search has named, if any. */
typedef enum { LEAD_NONE, LEAD_GUILTY, LEAD_INNOCENT } Lead;

typedef struct {
    int64_t culprits;    /* at random places, each slower by the scenario's extra_pct */
    double broken_share; /* of the commits between the ends, which do not build */
    bool drifts;         /* such a loss is also spread evenly over all commits */
    bool lies_once;      /* the first probe reads the opposite of the truth */
    Lead lead;
} History;

typedef struct {
    size_t exact;   /* replays that named every culprit's commit, and nothing else */
    size_t covered; /* the same, but a range of broken commits that holds a culprit counts too */
    size_t named;   /* replays that named every culprit's commit, whatever else they named */
    size_t blamed;  /* replays that named anything */
    size_t drifts;  /* replays that named one drift */
    double mean_builds, mean_s;
} Outcomes;

Outcomes replay_bisections(const Scenario *scenario, const History *history);
