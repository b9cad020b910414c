#include "results/stats/basic/sequential.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/t_distribution.h"

#define FINAL_SHARE 0.4

/* A target can have two speeds, of which each start draws one. A few such blocks agree by chance more often
 * than normal values do, so where blocks are plentiful the test waits for more. */
size_t sequential_first_analysis(size_t analyses) {
    return FEWEST_ANALYSES + (size_t)(analyses >= 12) + (size_t)(analyses >= 60);
}

/* How many times one look's error all the looks have, where z is a look's bound. A random walk first crosses
 * z * sqrt(n) at step n with a chance of about z * phi(z) / (2n), less for the overshoot of its steps, and
 * z * phi(z) is about z^2 + 1 times the level. A t statistic also moves with its variance, which the last
 * factor allows for; it was fitted by simulation, and a test repeats that. */
static double inflation(double z, size_t analyses) {
    double total = 1;
    for (size_t look = sequential_first_analysis(analyses) + 1, stride; look <= analyses; look += stride) {
        stride = MIN(look / 16 + 1, analyses - look + 1);
        double n = (double)look + (double)(stride - 1) / 2;
        total += (double)stride * (z * z + 1) / (2 * n) * exp(-0.583 * z / sqrt(n)) * (1 + 3.7 / n);
    }
    return total;
}

static double level_of(double error, size_t analyses, bool final) {
    double shared = (1 - FINAL_SHARE) * error, level = shared;
    for (int round = 0; round < 3; round++)
        level = shared / inflation(t_upper_quantile(level, INFINITY), analyses);
    return final ? level + FINAL_SHARE * error : level;
}

double sequential_reach(MeanEstimate estimate, size_t analyses, bool final, double error) {
    if (!analyses || estimate.count < (final ? FEWEST_ANALYSES : sequential_first_analysis(analyses)))
        return INFINITY;
    return t_upper_quantile(level_of(error, analyses, final), estimate.df) * estimate.standard_error;
}

size_t sequential_analyses_for(double expected) {
    return (size_t)fmax(fmin(1.4 * expected, 1e7), FEWEST_ANALYSES);
}

double sequential_resolution(double spread, double count, double error, double power) {
    if (count < FEWEST_ANALYSES)
        return INFINITY;
    double bound = t_upper_quantile(level_of(error, sequential_analyses_for(count), true), count - 1);
    return (bound + t_upper_quantile(1 - power, count - 1)) * spread / sqrt(count);
}

double sequential_count_needed(double spread, double distance, double error, double power) {
    for (size_t count = FEWEST_ANALYSES; count < 1000000; count += count / 10 + 1)
        if (sequential_resolution(spread, (double)count, error, power) < distance)
            return (double)count;
    return INFINITY;
}
