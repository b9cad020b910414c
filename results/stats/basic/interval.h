/* Estimates from a fixed number of values, as pure functions on arrays. What the data cannot bound is
 * infinite. */
#pragma once

#include <stddef.h>

typedef struct {
    double estimate, low, high;
} Interval;

typedef struct {
    double mean, standard_error, df;
    size_t count;
} MeanEstimate;

/* The mean. With no values it is NaN. */
MeanEstimate estimate_mean(const double *values, size_t count);
/* The mean of `b` less that of `a`, as independent samples of one size, with Welch's degrees of freedom. */
MeanEstimate estimate_difference(const double *a, const double *b, size_t count);
/* The standard deviation of one value. */
double estimate_spread(MeanEstimate estimate);

/* The value with `share` of the others below it, rounded down. Sorts `values`; `count` is at least 1. */
double quantile_of(double *values, size_t count, double share);

/* The median of positive values, with a 95% interval. From six values up it is a pair of order
 * statistics, which assumes nothing of their distribution. Fewer cannot reach 95% that way, and get the
 * t interval of their logarithms, widened to hold the median. Sorts `values`; `count` is at least 1. */
Interval median_interval(double *values, size_t count);
