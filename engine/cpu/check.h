/* Checks a table of kernels on seeded inputs: random and extreme values, odd sizes, and guard values
 * around every output.
 *
 * Products are compared with a sum in double precision over the rows as the file holds them, so that
 * packing and the portable kernels are checked too. The other kernels are compared with the portable ones. */
#pragma once

#include "common/util/rng.h"
#include "engine/cpu/kernels.h"

typedef struct {
    char kernel[32];
    size_t cases;
    double worst_error; /* relative to the size of the terms; infinite for NaN or a damaged guard */
    bool passed;
} CheckResult;

enum { CHECK_COUNT = WEIGHT_TYPE_COUNT + 6 };

/* True if all passed. */
bool kernels_check(const Kernels *kernels, CheckResult results[CHECK_COUNT]);
/* Makes up `count` quantised weights of about unit size, as a file holds them. All but their scales and
 * biases is `byte`, or random if that is negative. */
void check_fill_weights(WeightType type, uint8_t *stored, size_t count, int byte, Rng *rng);
