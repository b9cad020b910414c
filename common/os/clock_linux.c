/* The monotonic clock and timed waits on Linux. */
#include "common/os/clock.h"

int64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

int clock_poll(struct pollfd *fds, size_t count, int64_t timeout_ns) {
    struct timespec timeout = ns_to_timespec(timeout_ns);
    return ppoll(fds, count, &timeout, NULL);
}

void clock_condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_ns) {
    struct timespec until = ns_to_timespec(until_ns);
    pthread_cond_timedwait(condition, mutex, &until);
}
