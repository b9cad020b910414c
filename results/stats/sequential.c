#include "results/stats/sequential.h"

#include <math.h>

#include "common/base/alloc.h"
#include "results/stats/student.h"

#define FINAL_SHARE 0.4

/* A target can have two speeds, of which each start draws one. A few such blocks agree by chance more often
 * than normal values do, so where blocks are plentiful the test waits for more. */
size_t sequential_first_look(size_t looks) {
    return FEWEST_LOOKS + (size_t)(looks >= 12) + (size_t)(looks >= 60);
}

/* How many times one look's error all the looks have, where z is a look's bound. A random walk first crosses
 * z * sqrt(n) at step n with a chance of about z * phi(z) / (2n), less for the overshoot of its steps, and
 * z * phi(z) is about z^2 + 1 times the level. A t statistic also moves with its variance, which the last
 * factor allows for; it was fitted by simulation, and a test repeats that. */
static double inflation(double z, size_t looks) {
    double total = 1;
    for (size_t look = sequential_first_look(looks) + 1, stride; look <= looks; look += stride) {
        stride = MIN(look / 16 + 1, looks - look + 1);
        double n = (double)look + (double)(stride - 1) / 2;
        total += (double)stride * (z * z + 1) / (2 * n) * exp(-0.583 * z / sqrt(n)) * (1 + 3.7 / n);
    }
    return total;
}

static double level_of(double error, size_t looks, bool final) {
    double shared = (1 - FINAL_SHARE) * error, level = shared;
    for (int round = 0; round < 3; round++)
        level = shared / inflation(student_bound(level, INFINITY), looks);
    return final ? level + FINAL_SHARE * error : level;
}

double sequential_reach(Estimate estimate, size_t looks, bool final, double error) {
    if (!looks || estimate.count < (final ? FEWEST_LOOKS : sequential_first_look(looks)))
        return INFINITY;
    return student_bound(level_of(error, looks, final), estimate.freedom) * estimate.standard_error;
}

size_t sequential_looks_for(double expected) {
    return (size_t)fmax(fmin(1.4 * expected, 1e7), FEWEST_LOOKS);
}

double sequential_resolution(double spread, double count, double error, double power) {
    if (count < FEWEST_LOOKS)
        return INFINITY;
    double bound = student_bound(level_of(error, sequential_looks_for(count), true), count - 1);
    return (bound + student_bound(1 - power, count - 1)) * spread / sqrt(count);
}

double sequential_count_needed(double spread, double distance, double error, double power) {
    for (size_t count = FEWEST_LOOKS; count < 1000000; count += count / 10 + 1)
        if (sequential_resolution(spread, (double)count, error, power) < distance)
            return (double)count;
    return INFINITY;
}
