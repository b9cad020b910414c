/* Random bits from the operating system, for seeds and ids. */
#pragma once

#include <stdint.h>

/* They differ on every call. */
uint64_t rng_entropy(void);
