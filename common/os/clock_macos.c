/* The monotonic clock and timed waits on macOS. */
#include <sys/select.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"

int64_t clock_now_ns(void) {
    /* On macOS, CLOCK_MONOTONIC has only microseconds, and keeps running while the machine sleeps. */
    return clock_read_ns(CLOCK_UPTIME_RAW);
}

/* macOS has no ppoll, so pselect waits, and poll then reports which descriptors are ready. */
int clock_poll(struct pollfd *fds, size_t count, int64_t timeout_ns) {
    fd_set readers, writers;
    FD_ZERO(&readers);
    FD_ZERO(&writers);
    int highest = -1;
    /* pselect refuses a timeout of years. */
    timeout_ns = MIN(timeout_ns, 86400 * NS_PER_S);
    for (const struct pollfd *each = fds; each != fds + count; each++) {
        if (each->fd >= FD_SETSIZE)
            return poll(fds, (nfds_t)count, (int)((timeout_ns + NS_PER_MS - 1) / NS_PER_MS));
        if (each->fd >= 0 && each->events & POLLIN)
            FD_SET(each->fd, &readers);
        if (each->fd >= 0 && each->events & POLLOUT)
            FD_SET(each->fd, &writers);
        highest = MAX(highest, each->fd);
    }
    struct timespec timeout = ns_to_timespec(timeout_ns);
    pselect(highest + 1, &readers, &writers, NULL, &timeout, NULL);
    return poll(fds, (nfds_t)count, 0);
}

void clock_condition_init(pthread_cond_t *condition) {
    pthread_cond_init(condition, NULL);
}

void clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_ns) {
    int64_t left_ns = until_ns - clock_now_ns();
    struct timespec left = ns_to_timespec(MAX(left_ns, 1));
    pthread_cond_timedwait_relative_np(condition, mutex, &left);
}
