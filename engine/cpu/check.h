/* Checks a table of CPU kernels on seeded inputs, with random and extreme values, odd sizes, and guard values
 * around every output.
 *
 * Each matmul is compared with a sum in double precision over the rows as a file holds them, so the packing
 * into panels and the portable matmuls are checked too. A token's results must also have the same bits in
 * every call. The other kernels are compared with their portable versions. */
#pragma once

#include "common/util/rng.h"
#include "engine/cpu/kernels.h"

typedef struct {
    char kernel[32];
    size_t cases;
    /* Relative to the size of the summed terms. It is infinite after a NaN or an overwritten guard value. */
    double worst_error;
    bool passed;
} CheckResult;

enum { CHECK_COUNT = WEIGHT_TYPE_COUNT + 9 };

/* Returns true if every kernel passed. */
bool kernels_check(const Kernels *kernels, CheckResult results[CHECK_COUNT]);
/* Generates `count` quantised weights of about unit size, in a file's layout. The scales and mins are random.
 * Every other byte is set to `byte`, or to a random value if `byte` is negative. */
void check_fill_weights(WeightType type, uint8_t *stored, size_t count, int byte, Rng *rng);
