/* The search of a bisection: finds the versions in a range that made it slower. The search only decides what
 * to measure. Given the same answers it asks the same questions, which is what lets a bisection resume. See
 * docs/versions.md. */
#pragma once

#include "results/record/bisection.h"

/* A comparison that the search asks for. A probe has a fixed number of blocks, and only estimates the
 * slowdown. */
typedef struct {
    size_t base, head;    /* indices into the range */
    size_t blocks;        /* 0 to go on until there is a verdict */
    double threshold_pct; /* for that verdict */
    /* For showing progress: the ends of the part that is still suspected, and the time that the rest of the
     * search should take. */
    size_t likely_good, likely_bad;
    double remaining_s;
    bool is_remainder; /* it looks for what the suspects so far leave unexplained */
} StepQuestion;

/* A slowdown that came after the version `good`, and no later than `bad`. */
typedef struct {
    CulpritKind kind;
    size_t good, bad;
    double probability;
    BisectStep step; /* the comparison of `bad` with `good` */
} Suspect;

/* The versions after `good`, up to `bad`. */
typedef struct {
    size_t good, bad;
} Span;

typedef struct {
    /* Makes the comparison. It returns false only for an error that must end the search. A version that does
     * not build or run is reported in the step's outcome. */
    bool (*ask)(void *context, const StepQuestion *question, BisectStep *step, Error *err);
    /* Takes each suspect as soon as it is confirmed, before the search looks for others. */
    bool (*found)(void *context, const Suspect *suspect, Error *err);
    void *context;
    double threshold_pct;
    /* The culprits of other rows. One commit often slows many rows, so these are tried before any probe. */
    const Span *leads;
    size_t lead_count;
} Prober;

/* `whole` is the comparison that found the last of `count` versions slower than the first. If that finding
 * turns out to be noise, no suspect is found. */
bool search_range(const Prober *prober, size_t count, const BisectStep *whole, Error *err);
