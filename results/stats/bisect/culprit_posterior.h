/* Which of a line of versions first made it slower, as a probability for each. Pure functions.
 *
 * Version 0 is good and the last is slower than it by `total`. A probe measures a version against version 0.
 * Changes are log ratios. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double *chances; /* for each version; 0 for the first */
    size_t count;
    double total, noise; /* the latter is a probe's standard error */
} CulpritPosterior;

CulpritPosterior posterior_new(size_t count, double total, double noise);
void posterior_add_probe(CulpritPosterior *posterior, size_t version, double change);
/* Scales the chances of the versions after `good`, up to `bad`, against the others. */
void posterior_weigh(CulpritPosterior *posterior, size_t good, size_t bad, double factor);
/* That the culprit is after `good`, and no later than `bad`. */
double posterior_chance(const CulpritPosterior *posterior, size_t good, size_t bad);
/* The bits that a probe is expected to give, where `before` is the chance that the probed version is slow. */
double posterior_gain(const CulpritPosterior *posterior, double before);
/* The shortest ends that leave at most `tail` of the chance outside on each side. */
void posterior_range(const CulpritPosterior *posterior, double tail, size_t *good, size_t *bad);
void posterior_release(CulpritPosterior *posterior);
