/* Estimates with intervals, as pure functions on arrays. A bound that the data cannot give is infinite. */
#pragma once

#include <stddef.h>

typedef struct {
    double estimate, low, high;
} Interval;

/* The value that Student's t with `freedom` degrees stays below with `probability` (above one half). */
double t_quantile(double probability, size_t freedom);

/* The median of positive values, with a 95% interval. From six values up it is a pair of order
 * statistics, which assumes nothing of their distribution. Fewer cannot reach 95% that way, and get the
 * t interval of their logarithms, widened to hold the median. Sorts `values`; `count` is at least 1. */
Interval median_interval(double *values, size_t count);

/* The mean, with bounds that may be looked at after every new value: for independent normal values, the
 * chance that the low bound is ever above the true mean is `low_error`, and likewise for the high one. */
Interval mean_sequence(const double *values, size_t count, double low_error, double high_error);
