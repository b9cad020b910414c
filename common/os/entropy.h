/* Random bits from the operating system, for seeds and ids. */
#pragma once

#include <stdint.h>

/* Returns 64 new random bits on every call. */
uint64_t entropy_bits(void);
