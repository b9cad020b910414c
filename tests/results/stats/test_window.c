/* Checks, on made-up timelines, that a telemetry window credits GPU work to the right process and device. */
#include "tests/support/support.h"

#include "results/stats/summary/window_summary.h"

enum { OURS = 10, STRANGER = 11 };

static void add(Timeline *timeline, uint32_t sensor, pid_t pid, Channel channel, int64_t second,
                double value) {
    timeline_add(timeline,
                 (SensorReading){second * NS_PER_S, (second + 1) * NS_PER_S, sensor, pid, channel, value},
                 NULL);
}

static Timeline two_gpus(SensorKind second) {
    Timeline timeline = {0};
    timeline_add_sensor(&timeline, SENSOR_NVIDIA, "first", "");
    timeline_add_sensor(&timeline, second, "second", "");
    timeline.sensors[0].idle_pct = timeline.sensors[1].idle_pct = 0;
    return timeline;
}

static bool shows(Timeline *timeline, bool includes_loading) {
    WindowSummary window_summary =
        window_summarise(timeline, &(TelemetryWindow){.from_ns = NS_PER_S,
                                                      .to_ns = 100 * NS_PER_S,
                                                      .requests = 1,
                                                      .includes_loading = includes_loading,
                                                      .pids = (pid_t[]){OURS},
                                                      .pid_count = 1,
                                                      .eligible = (bool[]){true, true},
                                                      .no_gpu = "none",
                                                      .no_host = "none"});
    return window_shows_gpu(&window_summary, &(Error){0});
}

TEST(a_strangers_work_is_not_that_of_a_target_that_only_holds_memory) {
    Timeline timeline = two_gpus(SENSOR_NVIDIA);
    add(&timeline, 0, OURS, CHANNEL_VRAM, 2, 500);
    add(&timeline, 0, STRANGER, CHANNEL_GPU_UTIL, 2, 90);
    add(&timeline, 0, 0, CHANNEL_GPU_UTIL, 2, 90);
    assert_false(shows(&timeline, false));
    add(&timeline, 0, OURS, CHANNEL_GPU_UTIL, 3, 40);
    assert_true(shows(&timeline, false));
    timeline_release(&timeline);
}

TEST(a_gpu_that_was_busy_before_neither_hides_nor_feigns_work_on_another) {
    Timeline timeline = two_gpus(SENSOR_NVIDIA);
    timeline.sensors[0].idle_pct = 100;
    add(&timeline, 0, 0, CHANNEL_GPU_UTIL, 2, 100);
    add(&timeline, 1, 0, CHANNEL_GPU_UTIL, 2, 0);
    assert_false(shows(&timeline, false));
    add(&timeline, 1, 0, CHANNEL_GPU_UTIL, 3, 60);
    assert_true(shows(&timeline, false));
    timeline_release(&timeline);
}

TEST(an_idle_integrated_gpu_and_a_long_load_do_not_hide_the_work) {
    Timeline timeline = two_gpus(SENSOR_INTEL);
    add(&timeline, 1, OURS, CHANNEL_GPU_UTIL, 2, 0);
    for (int64_t second = 2; second < 50; second++)
        add(&timeline, 0, 0, CHANNEL_GPU_UTIL, second, second == 49 ? 90 : 0);
    assert_false(shows(&timeline, false));
    assert_true(shows(&timeline, true));
    timeline_release(&timeline);
}

RUN_TESTS(T(a_strangers_work_is_not_that_of_a_target_that_only_holds_memory),
          T(a_gpu_that_was_busy_before_neither_hides_nor_feigns_work_on_another),
          T(an_idle_integrated_gpu_and_a_long_load_do_not_hide_the_work))
