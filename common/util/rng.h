/* A seeded random number generator (SplitMix64) that gives the same numbers on every machine. Any state is
 * valid. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} Rng;

static inline uint64_t rng_next(Rng *rng) {
    uint64_t z = rng->state += UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

/* Derives a generator from `seed` that is independent of those with another `stream` number. */
static inline Rng rng_stream(uint64_t seed, uint64_t stream) {
    Rng mixer = {seed};
    mixer.state = rng_next(&mixer) ^ stream;
    return (Rng){rng_next(&mixer)};
}

/* Uniform in [0, 1). */
static inline double rng_unit(Rng *rng) {
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

static inline size_t rng_below(Rng *rng, size_t limit) {
    return (size_t)(rng_next(rng) % limit);
}
