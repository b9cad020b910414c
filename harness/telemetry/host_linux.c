/* Reads the host's use of CPU and memory, and its contention, from Linux's /proc and cgroups. Every channel
 * but memory comes from a counter, so its reading covers the time since the previous poll. */
#include <math.h>
#include <string.h>

#include "common/os/host.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"
#include "harness/telemetry/sysfs_linux.h"

/* CPU times come in ticks of 10 ms, so polls that are closer together than this give no reading. */
#define SHORTEST_NS (80 * NS_PER_MS)

typedef struct {
    int64_t at_ns;
    double ticks;                 /* of all CPUs */
    double totals[CHANNEL_COUNT]; /* in ticks, faults or microseconds */
} HostCounters;

typedef struct {
    TelemetrySource source;
    uint32_t sensor;
    char *proc;  /* the path of /proc */
    char *group; /* the folder of the cgroup that has a CPU quota, or NULL */
    HostCounters last;
} HostSource;

static void read_ticks(const HostSource *host, HostCounters *counters) {
    enum { IDLE = 3, IO_WAIT = 4, STEAL = 7, COLUMNS };
    char *text = sysfs_text(host->proc, "stat"), *at = text + strcspn(text, " ");
    double columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        columns[i] = *text ? strtod(at, &at) : NAN;
        counters->ticks += columns[i];
    }
    counters->totals[CHANNEL_HOST_CPU] = counters->ticks - columns[IDLE] - columns[IO_WAIT] - columns[STEAL];
    counters->totals[CHANNEL_STEAL] = columns[STEAL];
    free(text);
}

static double read_pressure(const HostSource *host, const char *name) {
    char *text = sysfs_text(host->proc, name);
    const char *total = strstr(text, "total=");
    double value = total ? strtod(total + strlen("total="), NULL) : NAN;
    free(text);
    return value;
}

/* Version 2 of cgroups gives the throttled time in microseconds, and version 1 in nanoseconds. */
static double read_throttling(const char *group) {
    char *text = sysfs_text(group, "cpu.stat");
    double microseconds = fmax(sysfs_find(text, "throttled_usec"), sysfs_find(text, "throttled_time") / 1000);
    free(text);
    return microseconds;
}

static HostCounters read_counters(const HostSource *host, int64_t now_ns) {
    HostCounters counters = {.at_ns = now_ns};
    read_ticks(host, &counters);
    counters.totals[CHANNEL_MAJOR_FAULTS] = sysfs_number(host->proc, "vmstat", "pgmajfault");
    counters.totals[CHANNEL_CPU_PRESSURE] = read_pressure(host, "pressure/cpu");
    counters.totals[CHANNEL_MEMORY_PRESSURE] = read_pressure(host, "pressure/memory");
    counters.totals[CHANNEL_IO_PRESSURE] = read_pressure(host, "pressure/io");
    counters.totals[CHANNEL_CGROUP_THROTTLED] = host->group ? read_throttling(host->group) : NAN;
    return counters;
}

/* A channel's value between two readings of the counters: a rate for faults, and otherwise a percentage. */
static double value_between(const HostCounters *last, const HostCounters *now, Channel channel) {
    double growth = now->totals[channel] - last->totals[channel];
    double seconds = ns_to_s(now->at_ns - last->at_ns);
    if (channel == CHANNEL_HOST_CPU || channel == CHANNEL_STEAL)
        return growth / ((now->ticks - last->ticks) / 100);
    if (channel == CHANNEL_MAJOR_FAULTS)
        return growth / seconds;
    /* The rest count microseconds, of which 10,000 are 1% of a second. */
    return growth / (seconds * 1e4);
}

static void host_poll(TelemetrySource *source, Timeline *timeline, int64_t now_ns) {
    HostSource *host = (HostSource *)source;
    HostCounters now = read_counters(host, now_ns), last = host->last;
    host->last = now;
    if (now_ns - last.at_ns >= SHORTEST_NS) {
        for (Channel channel = CHANNEL_HOST_CPU; channel < CHANNEL_COUNT; channel++) {
            if (channel == CHANNEL_HOST_MEMORY)
                continue;
            double value = value_between(&last, &now, channel);
            timeline_add(timeline, (SensorReading){last.at_ns, now_ns, host->sensor, 0, channel, value},
                         channel == CHANNEL_CGROUP_THROTTLED ? "there is no CPU quota"
                                                             : "the kernel does not report it");
        }
    }
    char *memory = sysfs_text(host->proc, "meminfo");
    double used_mb = (sysfs_find(memory, "MemTotal") - sysfs_find(memory, "MemAvailable")) * 1024 / 1e6;
    timeline_add(timeline, (SensorReading){now_ns, now_ns, host->sensor, 0, CHANNEL_HOST_MEMORY, used_mb},
                 "the kernel does not report it");
    free(memory);
}

static void host_close(TelemetrySource *source) {
    HostSource *host = (HostSource *)source;
    free(host->proc);
    free(host->group);
    free(host);
}

TelemetrySource *host_source_open(Timeline *timeline, const char *root, int64_t now_ns) {
    HostSource *host = xcalloc(1, sizeof *host);
    *host = (HostSource){.source = {.poll = host_poll, .close = host_close},
                         .sensor = timeline_add_sensor(timeline, SENSOR_HOST, "host", ""),
                         .proc = xprintf("%s/proc", root),
                         .group = host_quota_group(root)};
    host->last = read_counters(host, now_ns);
    /* Every channel counts as supported until a reading fails, since the first ones need some time to pass.
     */
    memset(timeline->sensors[host->sensor].absent, 0, sizeof timeline->sensors->absent);
    return &host->source;
}
