/* Means, medians and their intervals, for a sample whose size is fixed beforehand. These are pure functions
 * on arrays. A bound or a standard error for which there are too few values is infinite. */
#pragma once

#include <stddef.h>

typedef struct {
    double estimate, low, high;
} Interval;

typedef struct {
    double mean, standard_error;
    double df; /* degrees of freedom */
    size_t count;
} MeanEstimate;

/* The mean of no values is NaN. */
MeanEstimate estimate_mean(const double *values, size_t count);
/* The mean of `b` minus the mean of `a`, where those are independent samples of the same size. The degrees of
 * freedom are Welch's. */
MeanEstimate estimate_difference(const double *a, const double *b, size_t count);
/* The standard deviation of the values that the estimate was made from. */
double estimate_standard_deviation(MeanEstimate estimate);

/* The quantile at `fraction`, from 0 to 1. Where that falls between two values, it is the lower one. This
 * sorts `values`, of which there must be at least one. */
double quantile_of(double *values, size_t count, double fraction);

/* The median of positive values, with a 95% confidence interval. For six values or more the interval is a
 * pair of order statistics, which assumes nothing about the distribution. Fewer values cannot reach 95% in
 * that way, so they get the t interval of their logarithms, widened if need be to hold the median. This sorts
 * `values`, of which there must be at least one. */
Interval median_interval(double *values, size_t count);
