#include "common/base/clock.h"

#include <stdio.h>
#include <time.h>

int64_t clock_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static int64_t system_now_ns(Clock *clock) {
    (void)clock;
    return clock_now_ns();
}

static void system_wait(Clock *clock, struct pollfd *fds, size_t count, int64_t until_ns) {
    int64_t left_ms = (until_ns - system_now_ns(clock)) / NS_PER_MS + 1;
    poll(fds, count, left_ms < 0 ? 0 : left_ms > INT32_MAX ? INT32_MAX : (int)left_ms);
}

Clock *clock_system(void) {
    static Clock clock = {system_now_ns, system_wait};
    return &clock;
}

Timestamp clock_timestamp(void) {
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    Timestamp stamp;
    size_t length = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ", (int)(now.tv_nsec / NS_PER_MS));
    return stamp;
}
