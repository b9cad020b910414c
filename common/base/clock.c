#include "common/base/clock.h"

#include <stdio.h>
#include <time.h>

int64_t clock_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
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
