/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>

#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)

/* The monotonic clock. */
int64_t clock_now_ns(void);

typedef struct {
    char text[32];
} Timestamp;

/* The wall clock in UTC, as "2026-01-31T12:00:00.000Z". */
Timestamp clock_timestamp(void);

static inline double ns_to_ms(int64_t ns) {
    return (double)ns / 1e6;
}

static inline double ns_to_s(int64_t ns) {
    return (double)ns / 1e9;
}

static inline int64_t s_to_ns(double seconds) {
    return (int64_t)(seconds * 1e9);
}
