#include "common/os/clock.h"

#include <stdio.h>
#include <time.h>

#include "common/os/suspend_signal.h"

static int64_t system_own_cpu_ns(Clock *clock) {
    (void)clock;
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static int64_t system_now_ns(Clock *clock) {
    static int64_t latest_ns, suspended_ns;
    int64_t now_ns = clock_now_ns();
    if (clock->resumes != suspend_resumes()) {
        clock->resumes = suspend_resumes();
        now_ns = clock_now_ns();
        /* The suspension began some time after the last reading, so all the time since then is left out. */
        if (latest_ns)
            suspended_ns += now_ns - latest_ns;
    }
    latest_ns = now_ns;
    return now_ns - suspended_ns;
}

static bool system_wait(Clock *clock, struct pollfd *fds, size_t count, int64_t until_ns) {
    int64_t left_ns = until_ns - system_now_ns(clock);
    return clock_poll(fds, count, left_ns < 0 ? 0 : left_ns) > 0;
}

Clock *clock_system(void) {
    static Clock clock = {system_now_ns, system_wait, system_own_cpu_ns, 0};
    return &clock;
}

Timestamp clock_timestamp(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return timestamp_of(now.tv_sec, (int)(now.tv_nsec / NS_PER_MS));
}

Timestamp timestamp_of(time_t seconds, int milliseconds) {
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    Timestamp stamp;
    size_t length = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%S", &utc);
    snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ", milliseconds);
    return stamp;
}
