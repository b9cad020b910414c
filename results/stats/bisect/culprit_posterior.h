/* For each version in a range, the probability that it is the culprit: the first that is slower. The
 * probabilities are updated by Bayes' rule after each measurement, so one wrong measurement can be
 * outweighed.
 *
 * Version 0 is good, and the last version is slower than it by `total`. A probe measures one version against
 * version 0. Changes are log ratios. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double *chances; /* for each version; 0 for the first */
    size_t count;
    double total;
    double noise; /* the standard error of a probe */
} CulpritPosterior;

/* At first every version after version 0 is equally likely. */
CulpritPosterior posterior_new(size_t count, double total, double noise);
void posterior_add_probe(CulpritPosterior *posterior, size_t version, double change);
/* Makes the versions after `good`, up to `bad`, `factor` times as likely, compared with the others. */
void posterior_weigh(CulpritPosterior *posterior, size_t good, size_t bad, double factor);
/* The chance that the culprit is after `good`, and no later than `bad`. */
double posterior_chance(const CulpritPosterior *posterior, size_t good, size_t bad);
/* The information, in bits, that a probe is expected to give. `before` is the chance that the probed version
 * is slow. */
double posterior_gain(const CulpritPosterior *posterior, double before);
/* The narrowest range that leaves at most `tail` of the chance outside it on each side. */
void posterior_range(const CulpritPosterior *posterior, double tail, size_t *good, size_t *bad);
void posterior_release(CulpritPosterior *posterior);
