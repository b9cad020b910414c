#include "results/stats/interval.h"

#include <math.h>
#include <stdlib.h>

/* P(|T| < t), from the finite series that exists for whole degrees of freedom. */
static double t_central(double t, size_t freedom) {
    double angle = atan(t / sqrt((double)freedom)), cosine = cos(angle);
    double term = freedom % 2 ? cosine : 1, sum = 0;
    for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return freedom % 2 ? 2 / M_PI * (angle + sin(angle) * sum) : sin(angle) * sum;
}

double t_quantile(double probability, size_t freedom) {
    double low = 0, high = 1e9;
    for (int step = 0; step < 90; step++) {
        double middle = (low + high) / 2;
        *(t_central(middle, freedom) < 2 * probability - 1 ? &low : &high) = middle;
    }
    return high;
}

typedef struct {
    double mean, standard_error;
} Moments;

static Moments moments_of(const double *values, size_t count) {
    double mean = 0, squares = 0, n = (double)count;
    for (size_t i = 0; i < count; i++)
        mean += values[i];
    mean /= n;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (Moments){mean, sqrt(squares / (n - 1) / n)};
}

static int ascending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The largest k for which fewer than k of `count` values lie below the median at most 2.5% of the time. */
static size_t outer_rank(size_t count) {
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
    size_t rank = outer_rank(count);
    if (rank)
        return (Interval){median, values[rank - 1], values[count - rank]};
    if (count < 2)
        return (Interval){median, -INFINITY, INFINITY};
    double logs[5] = {0};
    for (size_t i = 0; i < count; i++)
        logs[i] = log(values[i]);
    Moments moments = moments_of(logs, count);
    double reach = t_quantile(0.975, count - 1) * moments.standard_error;
    return (Interval){median, fmin(exp(moments.mean - reach), median),
                      fmax(exp(moments.mean + reach), median)};
}

/* With a normal prior of variance g on the mean in standard deviations, and w = 1 + ng, the Bayes factor
 * of the t-test is
 *     w^(-1/2) * ((1 + t^2/(n-1)) / (1 + t^2/(w(n-1))))^(n/2).
 * At the true mean it is a martingale whatever the variance, so it ever reaches 1/a with a chance of at
 * most a, half of that on each side. This solves for the t at which it does. */
static double sequential_t(size_t count, double one_sided_error) {
    /* Large enough that a plain effect is decided by the fifth value, at little cost to small ones. */
    const double prior_variance = 4;
    double n = (double)count, w = 1 + n * prior_variance;
    double ratio = pow(sqrt(w) / (2 * one_sided_error), 2 / n);
    return ratio < w ? sqrt((n - 1) * (ratio - 1) / (1 - ratio / w)) : INFINITY;
}

Interval mean_sequence(const double *values, size_t count, double low_error, double high_error) {
    if (count < 2)
        return (Interval){count ? values[0] : NAN, -INFINITY, INFINITY};
    Moments moments = moments_of(values, count);
    double below = sequential_t(count, low_error), above = sequential_t(count, high_error);
    return (Interval){moments.mean, isinf(below) ? -INFINITY : moments.mean - below * moments.standard_error,
                      isinf(above) ? INFINITY : moments.mean + above * moments.standard_error};
}
