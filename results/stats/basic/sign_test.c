#include "results/stats/basic/sign_test.h"

#include <math.h>

#include "common/util/alloc.h"

double sign_test_evidence(size_t losses, size_t wins) {
    /* The alternative hypothesis is a mixture of these: the chance that the worse side loses a pair, with its
     * prior weight. */
    static const struct { double loses, weight; } ALTERNATIVES[] = {{0.99, 0.6}, {0.9, 0.25}, {0.7, 0.15}};
    double evidence = 0;
    for (size_t i = 0; i < COUNT_OF(ALTERNATIVES); i++) {
        double chance = ALTERNATIVES[i].loses;
        evidence += ALTERNATIVES[i].weight *
                    exp((double)losses * log(2 * chance) + (double)wins * log(2 * (1 - chance)));
    }
    return evidence;
}
