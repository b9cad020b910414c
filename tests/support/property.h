/* For tests that try a property on many seeded inputs. */
#pragma once

#include "tests/support/support.h"

/* Compile with -DSEEDS=N to try more inputs. */
#ifndef SEEDS
#define SEEDS 300
#endif

/* The seed that is being tried. HOLDS names it in a failure. */
static uint64_t seed;
#define HOLDS(condition) REQUIRE(condition, "seed %d: %s", (int)seed, #condition)

/* Equal but for rounding, or both NaN. */
static inline bool same(double a, double b) {
    return a == b || fabs(a - b) <= 1e-9 * (1 + fabs(a)) || (isnan(a) && isnan(b));
}
