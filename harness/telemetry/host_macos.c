/* Reads the host's use of CPU and memory from macOS's kernel. CPU use and faults come from counters, so their
 * readings cover the time since the previous poll. */
#include <math.h>

#include "common/os/kernel_macos.h"
#include "common/util/alloc.h"
#include "harness/telemetry/source.h"

/* CPU times come in ticks of 10 ms, so polls that are closer together than this give no reading. */
#define SHORTEST_NS (80 * NS_PER_MS)
#define NOT_REPORTED "macOS does not report it"

/* A field is NaN if the kernel gave no answer. */
typedef struct {
    int64_t at_ns;
    double ticks, idle_ticks, page_ins, used_mb;
} HostCounters;

typedef struct {
    TelemetrySource source;
    uint32_t sensor;
    HostCounters last;
} HostSource;

/* The ticks are read for each CPU, because the call that gives their sum returns a cached answer when it is
 * made often. */
static void read_ticks(HostCounters *counters) {
    natural_t count = 0;
    processor_info_array_t table = NULL;
    mach_msg_type_number_t words = 0;
    if (host_processor_info(kernel_host(), PROCESSOR_CPU_LOAD_INFO, &count, &table, &words) != KERN_SUCCESS) {
        counters->ticks = NAN;
        return;
    }
    const struct processor_cpu_load_info *cpus = (const void *)table;
    for (natural_t cpu = 0; cpu < count; cpu++) {
        for (size_t state = 0; state < CPU_STATE_MAX; state++)
            counters->ticks += cpus[cpu].cpu_ticks[state];
        counters->idle_ticks += cpus[cpu].cpu_ticks[CPU_STATE_IDLE];
    }
    vm_deallocate(mach_task_self(), (vm_address_t)table, words * sizeof *table);
}

static HostCounters read_counters(int64_t now_ns) {
    HostCounters counters = {.at_ns = now_ns, .page_ins = NAN, .used_mb = NAN};
    read_ticks(&counters);
    KernelMemory memory;
    if (kernel_memory(&memory)) {
        counters.page_ins = (double)memory.page_ins;
        counters.used_mb = (double)memory.used_bytes / 1e6;
    }
    return counters;
}

static void host_poll(TelemetrySource *source, Timeline *timeline, int64_t now_ns) {
    HostSource *host = (HostSource *)source;
    HostCounters now = read_counters(now_ns), last = host->last;
    host->last = now;
    if (now_ns - last.at_ns >= SHORTEST_NS) {
        double busy_pct = 100 * (1 - (now.idle_ticks - last.idle_ticks) / (now.ticks - last.ticks)),
               faults_per_s = (now.page_ins - last.page_ins) / ns_to_s(now_ns - last.at_ns);
        timeline_add(timeline,
                     (SensorReading){last.at_ns, now_ns, host->sensor, 0, CHANNEL_HOST_CPU, busy_pct},
                     NOT_REPORTED);
        timeline_add(timeline,
                     (SensorReading){last.at_ns, now_ns, host->sensor, 0, CHANNEL_MAJOR_FAULTS, faults_per_s},
                     NOT_REPORTED);
    }
    timeline_add(timeline, (SensorReading){now_ns, now_ns, host->sensor, 0, CHANNEL_HOST_MEMORY, now.used_mb},
                 NOT_REPORTED);
}

static void host_close(TelemetrySource *source) {
    free(source);
}

TelemetrySource *host_source_open(Timeline *timeline, const char *root, int64_t now_ns) {
    (void)root;
    HostSource *host = xcalloc(1, sizeof *host);
    *host = (HostSource){.source = {.poll = host_poll, .close = host_close},
                         .sensor = timeline_add_sensor(timeline, SENSOR_HOST, "host", ""),
                         .last = read_counters(now_ns)};
    const char **absent = timeline->sensors[host->sensor].absent;
    for (Channel channel = 0; channel < CHANNEL_COUNT; channel++)
        absent[channel] = NOT_REPORTED;
    /* These three are supported, although they have no reading until some time has passed. */
    absent[CHANNEL_HOST_CPU] = absent[CHANNEL_HOST_MEMORY] = absent[CHANNEL_MAJOR_FAULTS] = NULL;
    absent[CHANNEL_CGROUP_THROTTLED] = "there is no CPU quota";
    return &host->source;
}
