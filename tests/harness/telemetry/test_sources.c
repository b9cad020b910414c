/* The sources that read the kernel's files, tested on made-up files in the formats that the kernel documents.
 */
#include "harness/telemetry/source.h"
#include "results/stats/summary/window_summary.h"
#include "tests/support/support.h"

static Timeline timeline;

/* Summarises a window that lasts from 1 s to 3 s. */
static WindowSummary summarise(TelemetrySource *source, pid_t pid) {
    source->poll(source, &timeline, 3 * NS_PER_S);
    source->close(source);
    WindowSummary window_summary = window_summarise(
        &timeline, &(TelemetryWindow){NS_PER_S, 3 * NS_PER_S, .requests = 4, .pids = &pid, .pid_count = 1,
                                      .eligible = (bool[]){true, true}, .no_gpu = "none", .no_host = "none"});
    timeline_release(&timeline);
    return window_summary;
}

#define assert_reads(window_summary, channel, expected)                                                      \
    assert_near((window_summary).values[PART_WHOLE][channel].value, expected, 1e-6)
#define assert_lacks(window_summary, channel, reason)                                                        \
    assert_contains((window_summary).values[PART_WHOLE][channel].absent, reason)

TEST(the_hosts_counters_become_percentages_and_rates) {
    scratch_write("h/proc/self/cgroup", "0::/job/step\n");
    scratch_write("h/sys/fs/cgroup/job/cpu.max", "50000 100000\n");
    scratch_write("h/sys/fs/cgroup/job/cpu.stat", "usage_usec 1\nnr_throttled 2\nthrottled_usec 1000\n");
    scratch_write("h/proc/stat", "cpu  100 0 100 100 100 0 0 100 7 0\ncpu0 1 1 1 1\n");
    scratch_write("h/proc/vmstat", "pgmajfault_s 9\npgmajfault 10\n");
    scratch_write("h/proc/pressure/cpu", "some avg10=0.00 avg60=0.00 avg300=0.00 total=5\nfull total=1\n");
    TelemetrySource *source = host_source_open(&timeline, scratch("h"), NS_PER_S);
    scratch_write("h/sys/fs/cgroup/job/cpu.stat", "throttled_usec 501000\n");
    scratch_write("h/proc/stat", "cpu  250 0 150 200 160 0 0 140 99 0\n");
    scratch_write("h/proc/vmstat", "pgmajfault 70\n");
    scratch_write("h/proc/pressure/cpu", "some avg10=9.00 avg60=0.00 avg300=0.00 total=100005\n");
    scratch_write("h/proc/meminfo", "MemTotal:  3000000 kB\nMemFree: 5 kB\nMemAvailable: 1000000 kB\n");
    WindowSummary window_summary = summarise(source, 1);
    assert_reads(window_summary, CHANNEL_HOST_CPU, 50);
    assert_reads(window_summary, CHANNEL_STEAL, 10);
    assert_reads(window_summary, CHANNEL_MAJOR_FAULTS, 30);
    assert_reads(window_summary, CHANNEL_CPU_PRESSURE, 5);
    assert_reads(window_summary, CHANNEL_CGROUP_THROTTLED, 25);
    assert_reads(window_summary, CHANNEL_HOST_MEMORY, 2048);
    assert_lacks(window_summary, CHANNEL_IO_PRESSURE, "does not report");
    assert_lacks(window_summary, CHANNEL_GPU_UTIL, "none");
}

/* A harness that is descheduled for a moment reads a short reply's tokens all at once. */
TEST(a_phase_that_took_no_time_is_too_short_to_read) {
    scratch_write("p/proc/stat", "cpu  100 0 100 100 100 0 0 100 7 0\n");
    TelemetrySource *source = host_source_open(&timeline, scratch("p"), NS_PER_S);
    scratch_write("p/proc/stat", "cpu  250 0 150 200 160 0 0 140 99 0\n");
    source->poll(source, &timeline, 3 * NS_PER_S);
    source->close(source);
    PhaseSpan spans[] = {{NS_PER_S, 3 * NS_PER_S, PART_PROMPT},
                         {3 * NS_PER_S, 3 * NS_PER_S, PART_GENERATION}};
    TelemetryWindow window = {NS_PER_S,         3 * NS_PER_S,     .requests = 1,
                              .spans = spans,   .span_count = 2,  .eligible = (bool[]){true},
                              .no_gpu = "none", .no_host = "none"};
    WindowSummary phases = window_summarise(&timeline, &window);
    assert_near(phases.values[PART_PROMPT][CHANNEL_HOST_CPU].value, 50, 1e-6);
    assert_contains(phases.values[PART_GENERATION][CHANNEL_HOST_CPU].absent, "shorter");
    window.span_count = 0;
    phases = window_summarise(&timeline, &window);
    assert_contains(phases.values[PART_GENERATION][CHANNEL_HOST_CPU].absent, "cannot be told apart");
    timeline_release(&timeline);
}

#define CARD "sys/class/drm/card1/device/"

TEST(an_amd_card_is_read_as_a_whole) {
    assert_null(amd_source_open(&timeline, scratch("a")));
    scratch_write("a/" CARD "vendor", "0x1002\n");
    scratch_write("a/" CARD "uevent", "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:03:00.0\n");
    scratch_write("a/" CARD "gpu_busy_percent", "4\n");
    scratch_write("a/" CARD "mem_info_vram_used", "7000000000\n");
    scratch_write("a/" CARD "hwmon/hwmon3/power1_average", "180000000\n");
    scratch_write("a/" CARD "hwmon/hwmon3/temp1_input", "71000\n");
    scratch_write("a/sys/class/drm/card1-DP-1/device/vendor", "0x1002\n");
    TelemetrySource *source = amd_source_open(&timeline, scratch("a"));
    /* This reading covers time from before the window. */
    source->poll(source, &timeline, NS_PER_S + 1);
    scratch_write("a/" CARD "gpu_busy_percent", "93\n");
    WindowSummary window_summary = summarise(source, 1);
    assert_string_equal(window_summary.devices, "AMD GPU 0000:03:00.0");
    assert_near(window_summary.idle_pct, 4, 0);
    assert_reads(window_summary, CHANNEL_GPU_UTIL, 93);
    assert_reads(window_summary, CHANNEL_VRAM, 7000);
    assert_reads(window_summary, CHANNEL_GPU_POWER, 180);
    assert_reads(window_summary, CHANNEL_GPU_ENERGY, 90);
    assert_reads(window_summary, CHANNEL_GPU_TEMPERATURE, 71);
    assert_lacks(window_summary, CHANNEL_GPU_CLOCK, "does not report");
}

#define CLIENT(id) "pos:\t0\ndrm-pdev:\t0000:00:02.0\ndrm-client-id:\t" #id "\n"

static TelemetrySource *open_intel(const char *before) {
    scratch_write("i/" CARD "vendor", "0x8086\n");
    scratch_write("i/" CARD "uevent", "PCI_SLOT_NAME=0000:00:02.0\n");
    scratch_write("i/proc/42/fdinfo/1", "pos:\t0\n");
    scratch_write("i/proc/42/fdinfo/5", before);
    scratch_write("i/proc/42/fdinfo/6", before);
    TelemetrySource *source = intel_source_open(&timeline, scratch("i"));
    source->set_processes(source, &(pid_t){42}, 1);
    source->poll(source, &timeline, NS_PER_S);
    return source;
}

TEST(an_intel_client_counts_once_in_nanoseconds_or_cycles) {
    TelemetrySource *source =
        open_intel(CLIENT(7) "drm-engine-render:\t500 ns\ndrm-engine-compute:\t1000000000 ns\n");
    scratch_write("i/proc/42/fdinfo/5",
                  CLIENT(7) "drm-engine-render:\t400 ns\ndrm-engine-compute:\t4000000000 "
                            "ns\ndrm-engine-capacity-compute:\t2\ndrm-total-local0:\t1000 MiB\n");
    WindowSummary window_summary = summarise(source, 42);
    assert_true(window_summary.own_util && window_summary.own_vram);
    assert_reads(window_summary, CHANNEL_GPU_UTIL, 75);
    assert_reads(window_summary, CHANNEL_VRAM, 1048.576);

    source = open_intel(CLIENT(7) "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t5000\n");
    scratch_write("i/proc/42/fdinfo/5", CLIENT(7) "drm-cycles-ccs:\t500\ndrm-total-cycles-ccs:\t6000\n");
    window_summary = summarise(source, 42);
    assert_reads(window_summary, CHANNEL_GPU_UTIL, 40);
    assert_lacks(window_summary, CHANNEL_VRAM, "does not report");

    window_summary = summarise(open_intel("pos:\t0\n"), 42);
    assert_lacks(window_summary, CHANNEL_GPU_UTIL, "no process");
}

RUN_TESTS(T(the_hosts_counters_become_percentages_and_rates),
          T(a_phase_that_took_no_time_is_too_short_to_read), T(an_amd_card_is_read_as_a_whole),
          T(an_intel_client_counts_once_in_nanoseconds_or_cycles))
