/* What `track` found by measuring versions beside a reference build. */
#pragma once

#include "results/record/history.h"
#include "results/record/run.h"

/* One metric of one case of one version. The texts are borrowed. */
typedef struct {
    const char *version, *case_name;
    Metric metric;
    double value; /* the figure itself, on the machine that measured it */
    /* The version's cost over that of the series' first reference, and its interval. */
    double ratio, low, high;
} TrackPoint;

/* What a paired comparison across a step or a drift has found. The texts are borrowed. */
typedef struct {
    const char *base, *head, *case_name;
    Metric metric;
    bool is_drift;
    CheckOutcome outcome;
    Slowdown slowdown;
} TrackCheck;

/* A Track owns its lists. */
typedef struct {
    const char *reference;
    TrackPoint *points;
    size_t point_count;
    size_t already_stored; /* how many versions needed no measuring */
    Strings skipped;       /* a line for each version that could not be measured */
    TrackCheck *checks;
    size_t check_count;
    size_t unchecked;  /* changes that were left for the next run */
    StringTable texts; /* of the checks' versions */
} Track;
