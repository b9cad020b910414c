#include "results/stats/basic/interval.h"

#include <math.h>
#include <stdlib.h>

#include "results/stats/basic/t_distribution.h"

MeanEstimate estimate_mean(const double *values, size_t count) {
    if (count < 2)
        return (MeanEstimate){count ? values[0] : NAN, INFINITY, 0, count};
    double mean = 0, squares = 0, n = (double)count;
    for (size_t i = 0; i < count; i++)
        mean += values[i];
    mean /= n;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (MeanEstimate){mean, sqrt(squares / (n - 1) / n), n - 1, count};
}

MeanEstimate estimate_difference(const double *a, const double *b, size_t count) {
    MeanEstimate first = estimate_mean(a, count), second = estimate_mean(b, count);
    double standard_error = hypot(first.standard_error, second.standard_error);
    /* The Welch-Satterthwaite equation, written in terms of the first sample's fraction of the variance. */
    double fraction = 1;
    if (standard_error > 0 && isfinite(standard_error))
        fraction = pow(first.standard_error / standard_error, 2);
    double df = first.df / (fraction * fraction + (1 - fraction) * (1 - fraction));
    return (MeanEstimate){second.mean - first.mean, standard_error, df, count};
}

double estimate_standard_deviation(MeanEstimate estimate) {
    return estimate.count ? estimate.standard_error * sqrt((double)estimate.count) : INFINITY;
}

static int ascending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double quantile_of(double *values, size_t count, double fraction) {
    qsort(values, count, sizeof *values, ascending);
    return values[(size_t)(fraction * (double)(count - 1))];
}

/* The rank of the order statistic that bounds the median from below, or 0 if there are too few values. It is
 * the largest k for which the binomial chance of fewer than k values below the median is at most 2.5%. */
static size_t lower_bound_rank(size_t count) {
    double log_chance = -(double)count * M_LN2, tail = exp(log_chance);
    size_t rank = 0;
    for (; tail <= 0.025; rank++) {
        log_chance += log((double)(count - rank) / (double)(rank + 1));
        tail += exp(log_chance);
    }
    return rank;
}

Interval median_interval(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    size_t rank = lower_bound_rank(count);
    if (rank)
        return (Interval){median, values[rank - 1], values[count - rank]};
    if (count < 2)
        return (Interval){median, -INFINITY, INFINITY};
    double logs[5] = {0};
    for (size_t i = 0; i < count; i++)
        logs[i] = log(values[i]);
    MeanEstimate centre = estimate_mean(logs, count);
    double half_width = t_upper_quantile(0.025, centre.df) * centre.standard_error;
    return (Interval){median, fmin(exp(centre.mean - half_width), median),
                      fmax(exp(centre.mean + half_width), median)};
}
