/* Abrupt steps and gradual drift in a series, with one setting for all data. Values are finite and in order,
 * and may be any number from none up. Time and memory grow about linearly with their count.
 *
 * A percentage is of the size of the earlier level, and positive for a rise. From a level of zero it is
 * infinite, as is a bound that the data cannot give. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t index;                 /* the first point after the change */
    double before, after;         /* the levels on either side of it, without outliers */
    double change_pct, low, high; /* with a 95% interval */
    size_t earliest, latest;      /* the range in which `index` may plausibly lie, inclusive */
} DetectedStep;

/* Gives the steps in order, and returns how many. The caller frees `*points`, which is NULL for none.
 * A new level needs two points at an end of the series and three elsewhere: fewer are outliers. Where
 * outliers often come in bursts, it needs five away from the ends. */
size_t detect_steps(const double *values, size_t count, DetectedStep **points);

typedef struct {
    double change_pct, low, high; /* with a 95% interval */
    bool certain;                 /* beyond noise, which takes more than an interval that excludes zero */
} Drift;

/* How far the series has moved from its start to its end, leaving out the steps that detect_steps gives. */
Drift detect_drift(const double *values, size_t count);
