#include "common/os/entropy.h"

#include <sys/random.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/util/rng.h"

uint64_t entropy_bits(void) {
    uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0)
        bits = rng_stream((uint64_t)clock_now_ns(), (uint64_t)getpid()).state;
    return bits;
}
