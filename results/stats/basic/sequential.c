#include "results/stats/basic/sequential.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/t_distribution.h"

/* The fraction of alpha that is kept for the final analysis. */
#define FINAL_FRACTION 0.4

/* Some targets run at one of two speeds, chosen by chance at each start. A few such values agree with each
 * other more often than normal values would, so where values are plentiful the test waits for more of them.
 */
size_t sequential_first_analysis(size_t analyses) {
    if (analyses >= 60)
        return FEWEST_ANALYSES + 2;
    return analyses >= 12 ? FEWEST_ANALYSES + 1 : FEWEST_ANALYSES;
}

/* The ratio of the error rate over all the analyses to the nominal level of one, whose critical value is z.
 *
 * A random walk first crosses z * sqrt(n) at step n with a chance of about z * phi(z) / (2n), and z * phi(z)
 * is about z^2 + 1 times the nominal level. The exponential corrects for the overshoot of discrete steps. The
 * last factor allows for a t statistic's estimated variance, which moves too; it was fitted by simulation,
 * and test_stats.c repeats that simulation. Later terms are summed in strides, to keep this quick. */
static double alpha_inflation(double z, size_t analyses) {
    double total = 1;
    for (size_t analysis = sequential_first_analysis(analyses) + 1, stride; analysis <= analyses;
         analysis += stride) {
        stride = MIN(analysis / 16 + 1, analyses - analysis + 1);
        double n = (double)analysis + (double)(stride - 1) / 2;
        total += (double)stride * (z * z + 1) / (2 * n) * exp(-0.583 * z / sqrt(n)) * (1 + 3.7 / n);
    }
    return total;
}

/* The significance level of one analysis. It depends on its own critical value, and so is found by iteration.
 */
static double nominal_level(double alpha, size_t analyses, bool final) {
    double common_alpha = (1 - FINAL_FRACTION) * alpha, level = common_alpha;
    for (int iteration = 0; iteration < 3; iteration++)
        level = common_alpha / alpha_inflation(t_upper_quantile(level, INFINITY), analyses);
    return final ? level + FINAL_FRACTION * alpha : level;
}

double sequential_half_width(MeanEstimate estimate, size_t analyses, bool final, double alpha) {
    if (!analyses || estimate.count < (final ? FEWEST_ANALYSES : sequential_first_analysis(analyses)))
        return INFINITY;
    return t_upper_quantile(nominal_level(alpha, analyses, final), estimate.df) * estimate.standard_error;
}

size_t sequential_analyses_for(double expected) {
    return (size_t)fmax(fmin(1.4 * expected, 1e7), FEWEST_ANALYSES);
}

double sequential_detectable_effect(double sd, double count, double alpha, double power) {
    if (count < FEWEST_ANALYSES)
        return INFINITY;
    double critical = t_upper_quantile(nominal_level(alpha, sequential_analyses_for(count), true), count - 1);
    return (critical + t_upper_quantile(1 - power, count - 1)) * sd / sqrt(count);
}

double sequential_count_needed(double sd, double effect, double alpha, double power) {
    for (size_t count = FEWEST_ANALYSES; count < 1000000; count += count / 10 + 1)
        if (sequential_detectable_effect(sd, (double)count, alpha, power) < effect)
            return (double)count;
    return INFINITY;
}
