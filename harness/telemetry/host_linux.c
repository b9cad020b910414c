/* The host. All but its memory come from counters, so a reading covers the time since the one before. */
#include <math.h>
#include <string.h>

#include "common/os/host.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"
#include "harness/telemetry/sysfs_linux.h"

/* CPU times come in ticks of 10 ms. */
#define SHORTEST_NS (80 * NS_PER_MS)

typedef struct {
    int64_t at_ns;
    double ticks;                 /* of all CPUs */
    double totals[CHANNEL_COUNT]; /* in ticks, faults or microseconds */
} Counters;

typedef struct {
    TelemetrySource source;
    uint32_t sensor;
    char *proc, *group; /* the latter is NULL if there is no limit on the CPU */
    Counters last;
} HostSource;

static void read_ticks(const HostSource *host, Counters *counters) {
    enum { IDLE = 3, IO_WAIT = 4, STEAL = 7, COLUMNS };
    char *text = sysfs_text(host->proc, "stat"), *at = text + strcspn(text, " ");
    double columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        counters->ticks += columns[i] = *text ? strtod(at, &at) : NAN;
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

/* Versions 2 and 1 of cgroups. */
static double read_throttling(const char *group) {
    char *text = sysfs_text(group, "cpu.stat");
    double microseconds = fmax(sysfs_find(text, "throttled_usec"), sysfs_find(text, "throttled_time") / 1000);
    free(text);
    return microseconds;
}

static Counters read_counters(const HostSource *host, int64_t now_ns) {
    Counters counters = {.at_ns = now_ns};
    read_ticks(host, &counters);
    counters.totals[CHANNEL_MAJOR_FAULTS] = sysfs_number(host->proc, "vmstat", "pgmajfault");
    counters.totals[CHANNEL_CPU_PRESSURE] = read_pressure(host, "pressure/cpu");
    counters.totals[CHANNEL_MEMORY_PRESSURE] = read_pressure(host, "pressure/memory");
    counters.totals[CHANNEL_IO_PRESSURE] = read_pressure(host, "pressure/io");
    counters.totals[CHANNEL_CGROUP_THROTTLED] = host->group ? read_throttling(host->group) : NAN;
    return counters;
}

static void host_poll(TelemetrySource *source, Timeline *timeline, int64_t now_ns) {
    HostSource *host = (HostSource *)source;
    Counters now = read_counters(host, now_ns), last = host->last;
    host->last = now;
    double seconds = ns_to_s(now_ns - last.at_ns);
    for (Channel channel = CHANNEL_HOST_CPU; now_ns - last.at_ns >= SHORTEST_NS && channel < CHANNEL_COUNT;
         channel++) {
        double per = channel == CHANNEL_HOST_CPU || channel == CHANNEL_STEAL ? (now.ticks - last.ticks) / 100
                     : channel == CHANNEL_MAJOR_FAULTS                       ? seconds
                                                                             : seconds * 1e4;
        if (channel != CHANNEL_HOST_MEMORY)
            timeline_add(timeline,
                         (SensorReading){last.at_ns, now_ns, host->sensor, 0, channel,
                                         (now.totals[channel] - last.totals[channel]) / per},
                         channel == CHANNEL_CGROUP_THROTTLED ? "there is no CPU quota"
                                                             : "the kernel does not report it");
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
    *host = (HostSource){.source = {host_poll, NULL, host_close},
                         .sensor = timeline_add_sensor(timeline, SENSOR_HOST, "host", ""),
                         .proc = xprintf("%s/proc", root),
                         .group = host_quota_group(root)};
    host->last = read_counters(host, now_ns);
    /* Until its first reading, it is only that no time has passed. */
    memset(timeline->sensors[host->sensor].absent, 0, sizeof timeline->sensors->absent);
    return &host->source;
}
