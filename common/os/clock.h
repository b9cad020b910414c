/* Clocks and waits. Times are in nanoseconds. */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)

/* Each operating system has its own implementation of these four. */

/* The monotonic clock. It stands still while the machine sleeps. */
int64_t clock_now_ns(void);
/* Like poll, with a timeout that is finer than a millisecond. */
int clock_poll(struct pollfd *fds, size_t count, int64_t timeout_ns);
/* These initialise and wait on a condition variable. The wait ends by `until_ns` on the monotonic clock. */
void clock_condition_init(pthread_cond_t *condition);
void clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_ns);

/* The clock that measuring code is given, so that tests can run it on a fake one. */
typedef struct Clock {
    int64_t (*now_ns)(struct Clock *clock);
    /* Waits until a descriptor is ready, a signal arrives, or the time is `until_ns`. Returns true only if a
     * descriptor is ready. */
    bool (*wait)(struct Clock *clock, struct pollfd *fds, size_t count, int64_t until_ns);
    /* The CPU time that this process has used. */
    int64_t (*own_cpu_ns)(struct Clock *clock);
    /* Increases when now_ns finds that this process was suspended, as by Ctrl-Z. now_ns leaves out the
     * suspended time. */
    size_t resumes;
} Clock;

Clock *clock_system(void);

typedef struct {
    char text[32];
} Timestamp;

/* The wall clock in UTC, as "2026-01-31T12:00:00.000Z". */
Timestamp clock_timestamp(void);
Timestamp timestamp_of(time_t seconds, int milliseconds);

static inline int64_t clock_read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline struct timespec ns_to_timespec(int64_t ns) {
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

static inline double ns_to_ms(int64_t ns) {
    return (double)ns / 1e6;
}

static inline double ns_to_s(int64_t ns) {
    return (double)ns / 1e9;
}

static inline int64_t s_to_ns(double seconds) {
    return (int64_t)(seconds * 1e9);
}
