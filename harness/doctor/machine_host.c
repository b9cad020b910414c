/* Checks this machine's CPU, memory, frequency governor and load. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/doctor/machine.h"
#include "harness/telemetry/source.h"

#define GIB 0x1p30
#define LOAD_SAMPLE_NS (NS_PER_S / 2)
/* These limits are above what an idle desktop or VM shows. */
enum { BUSY_PCT = 15, STOLEN_PCT = 5, STALLED_PCT = 5 };

static void check_cpu(DoctorReport *report, const Host *host) {
    const char *features = host->cpu_features;
    bool lacks = (text_equal(host->architecture, "x86_64") && !strstr(features, "avx2")) ||
                 (text_equal(host->architecture, "aarch64") && !strstr(features, "asimddp"));
    doctor_report_add(report, "system", xprintf("%s, %s", host->system, host->architecture), NULL);
    doctor_report_add(
        report, "cpu", xprintf("%s: %s", host->cpu, *features ? features : "no vector extensions"),
        lacks ? "Without AVX2 or Arm's dot product, engines run several times slower. In a VM, pass the "
                "host's CPU type through, as QEMU's -cpu host does."
              : NULL);
}

static void check_limits(DoctorReport *report, const Host *host) {
    size_t usable = host_threads_within(host->allowed_cpus, host->limits);
    Buf found = {0};
    buf_printf(&found, "%zu usable of %zu CPUs", usable, host->cpus);
    if (host->allowed_cpus < host->cpus)
        buf_printf(&found, "; the affinity mask has %zu", host->allowed_cpus);
    if (host->limits.cpu_quota > 0)
        buf_printf(&found, "; the quota is %g", host->limits.cpu_quota);
    doctor_report_add(
        report, "threads", buf_take(&found),
        usable < host->cpus
            ? "Many engines start a thread for each of the machine's CPUs, and then stall. Give "
              "them no more than are usable: -t for llama.cpp, num_thread for Ollama."
            : NULL);
    double total = (double)host->memory_bytes, limit = (double)host->limits.memory_bytes,
           available = (double)host_available_bytes();
    buf_printf(&found, "%.1f GiB available of %.1f", available / GIB, total / GIB);
    if (limit > 0)
        buf_printf(&found, "; the limit is %.1f", limit / GIB);
    doctor_report_add(report, "memory", buf_take(&found),
                      available > 0 && available < 0.1 * (limit > 0 ? fmin(limit, total) : total)
                          ? "Little memory is left, so a model may be paged out. Close other programs."
                          : NULL);
}

static void check_governor(DoctorReport *report) {
    char *governor = host_governor("/");
    doctor_report_add(
        report, "governor", xstrdup(*governor ? governor : "not shown by this system"),
        *governor && !text_equal(governor, "performance")
            ? "The clock follows the load, which adds noise. While measuring, use 'sudo cpupower "
              "frequency-set -g performance'."
            : NULL);
    free(governor);
}

static void check_load(DoctorReport *report) {
    Timeline timeline = {0};
    TelemetrySource *source = host_source_open(&timeline, "/", clock_now_ns());
    nanosleep(&(struct timespec){.tv_nsec = LOAD_SAMPLE_NS}, NULL);
    source->poll(source, &timeline, clock_now_ns());
    source->close(source);
    static const struct {
        Channel channel;
        const char *words;
        double most_pct;
        const char *remedy;
    } SIGNS[] = {
        {CHANNEL_HOST_CPU, "busy", BUSY_PCT,
         "Other work is using the CPUs, which lowers every figure and the probe's. Stop it, or "
         "rely on 'tokpace compare', whose pairing cancels most of it."},
        {CHANNEL_STEAL, "stolen", STOLEN_PCT,
         "The hypervisor gives this VM's time to others. Use dedicated CPUs, or rely on 'tokpace compare'."},
        {CHANNEL_MEMORY_PRESSURE, "stalled on memory", STALLED_PCT,
         "The machine is paging. Close other programs."},
    };
    Buf found = {0};
    const char *remedy = NULL;
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        for (const SensorReading *point = timeline.points; point < timeline.points + timeline.point_count;
             point++)
            if (point->channel == SIGNS[i].channel) {
                buf_printf(&found, "%s%.0f%% %s", found.length ? ", " : "", point->value, SIGNS[i].words);
                if (!remedy && point->value > SIGNS[i].most_pct)
                    remedy = SIGNS[i].remedy;
            }
    if (!found.length)
        buf_puts(&found, "not shown by this system");
    doctor_report_add(report, "load", buf_take(&found), remedy);
    timeline_release(&timeline);
}

void machine_check_host(DoctorReport *report, const Host *host) {
    check_cpu(report, host);
    check_limits(report, host);
    check_governor(report);
    check_load(report);
}
