#include "results/stats/basic/t_distribution.h"

#include <math.h>

/* Above this many degrees of freedom the normal distribution is used. It is then more accurate than the exact
 * formula, whose differences of lgamma lose digits. */
#define NORMAL_FROM 1e7

static double log_beta(double a, double b) {
    return lgamma(a) + lgamma(b) - lgamma(a + b);
}

/* The regularised incomplete beta function, from its hypergeometric series. That converges quickly for x up
 * to (a + 1) / (a + b + 2), and at all for any x below 1. */
static double beta_series(double x, double a, double b) {
    double sum = 0, term = 1;
    for (int n = 0; term > 1e-16 * sum; n++) {
        sum += term;
        term *= x * (a + b + n) / (a + 1 + n);
    }
    return exp(a * log(x) + b * log1p(-x) - log_beta(a, b)) / a * sum;
}

double t_upper_tail(double t, double df) {
    if (df > NORMAL_FROM)
        return erfc(t / M_SQRT2) / 2;
    /* Near the centre, the tail is one half minus the area from 0 to t. Far out that subtraction would lose
     * digits, so there the tail is summed directly. */
    double x = t * t / (df + t * t);
    return t < 5 && x < 0.5 ? (1 - beta_series(x, 0.5, df / 2)) / 2 : beta_series(1 - x, df / 2, 0.5) / 2;
}

static double density(double t, double df) {
    if (df > NORMAL_FROM)
        return exp(-t * t / 2) / sqrt(2 * M_PI);
    return exp(-(df + 1) / 2 * log1p(t * t / df) - log_beta(df / 2, 0.5)) / sqrt(df);
}

/* Newton's method on log(tail) as a function of log(t). That function is concave, so the method converges. */
double t_upper_quantile(double tail, double df) {
    double t = sqrt(-2 * log(tail)), step = 1;
    for (int iteration = 0; iteration < 50 && fabs(step) > 1e-7; iteration++) {
        double above = t_upper_tail(t, df);
        step = log(above / tail) * above / (t * density(t, df));
        t *= exp(step);
    }
    return t;
}
