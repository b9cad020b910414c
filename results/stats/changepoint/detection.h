/* Detects abrupt steps and gradual drift in a series of numbers. There is nothing to tune. The values must be
 * finite and in order, and there may be any number of them, even none. Time and memory grow about linearly
 * with that number.
 *
 * A percentage is relative to the size of the earlier level, and is positive for a rise. It is infinite if
 * that level is zero. So is a bound that the data cannot give. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t index;                 /* the first point after the change */
    double before, after;         /* the levels on either side of it, without outliers */
    double change_pct, low, high; /* with a 95% interval */
    size_t earliest, latest;      /* the range in which `index` may plausibly lie, inclusive */
    double noise_chance;          /* that noise which wanders makes such a step; see wandering.h */
} DetectedStep;

/* Gives the steps in order, and returns how many. The caller frees `*points`, which is NULL for none.
 * A new level needs two points at an end of the series and three elsewhere: fewer are outliers. Where
 * outliers often come in bursts, it needs five away from the ends. */
size_t detect_steps(const double *values, size_t count, DetectedStep **points);

typedef struct {
    double change_pct, low, high; /* with a 95% interval */
    bool certain;        /* it is beyond noise, by a stricter test than that the interval excludes zero */
    double noise_chance; /* as for a step, if it is `certain`; otherwise 1 */
} Drift;

/* How far the series has moved from its start to its end, leaving out the steps that detect_steps gives. */
Drift detect_drift(const double *values, size_t count);
