/* From a GPU's records to the times of a profile. */
#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "harness/profile/gpu_timeline.h"
#include "results/stats/profile/growth.h"
#include "tests/support/support.h"

static void add(GpuTimeline *timeline, const char *name, uint32_t device, uint32_t stream, int64_t from_ms,
                int64_t to_ms) {
    *PUSH(timeline->work, timeline->count) =
        (GpuWork){from_ms * NS_PER_MS, to_ms * NS_PER_MS, name, 0, device, stream};
}

static int ms_of(const Profile *profile, const char *key) {
    size_t number = string_table_find(&profile->keys, key);
    return number == NOT_IN_TABLE ? 0 : (int)profile->stacks[number].ms[0][0];
}

TEST(work_is_cut_at_the_turn_and_summed_over_streams_and_devices) {
    GpuTimeline timeline = {0};
    add(&timeline, "late", 0, 0, 95, 130);
    add(&timeline, "early", 0, 0, 0, 20);
    add(&timeline, "before", 0, 1, 2, 4);
    add(&timeline, "both", 0, 0, 30, 50);
    add(&timeline, "both", 1, 0, 40, 60);
    add(&timeline, "beside", 0, 1, 35, 45);
    /* This one was launched early, and waits for the one before it in its stream. */
    add(&timeline, "dependent", 1, 0, 42, 63);
    gpu_timeline_finish(&timeline);
    Profile profile;
    profile_init(&profile, "tg", PROFILED_GENERATION);
    gpu_timeline_add_turn(&timeline,
                          &(Turn){.from_ns = 10 * NS_PER_MS, .to_ns = 100 * NS_PER_MS, .profile = &profile});
    assert_int_equal(ms_of(&profile, GPU_ROOT_FRAME ";before"), 0);
    assert_int_equal(ms_of(&profile, GPU_ROOT_FRAME ";early"), 10);
    assert_int_equal(ms_of(&profile, GPU_ROOT_FRAME ";both"), 40);
    assert_int_equal(ms_of(&profile, GPU_ROOT_FRAME ";beside"), 10);
    assert_int_equal(ms_of(&profile, GPU_ROOT_FRAME ";dependent"), 3);
    assert_int_equal(ms_of(&profile, GPU_ROOT_FRAME ";late"), 5);
    assert_int_equal(ms_of(&profile, "[GPU idle]"), (30 - 20) + (95 - 63));
    profile_release(&profile);
    gpu_timeline_release(&timeline);
}

TEST(idle_time_agrees_with_a_count_of_each_millisecond) {
    enum { LENGTH = 200, LONGEST = 12 };
    Rng rng = rng_stream(1, 0);
    GpuTimeline timeline = {0};
    bool busy[LENGTH] = {0};
    for (int i = 0; i < 40; i++) {
        int64_t from = (int64_t)rng_below(&rng, LENGTH - LONGEST),
                to = from + (int64_t)rng_below(&rng, LONGEST);
        add(&timeline, "any", (uint32_t)rng_below(&rng, 2), (uint32_t)rng_below(&rng, 2), from, to);
        for (int64_t at = from; at < to; at++)
            busy[at] = true;
    }
    gpu_timeline_finish(&timeline);
    for (int64_t from = 0; from < LENGTH; from++)
        for (int64_t to = from, idle = 0; to < LENGTH; idle += !busy[to++])
            assert_int_equal(gpu_timeline_idle_ns(&timeline, from * NS_PER_MS, to * NS_PER_MS),
                             idle * NS_PER_MS);
    assert_int_equal(gpu_timeline_idle_ns(NULL, 3, 10), 7);
    assert_int_equal(gpu_timeline_idle_ns(NULL, 10, 3), 0);
    gpu_timeline_release(&timeline);
}

TEST(a_longer_gap_is_idle_time_and_no_kernel_grows) {
    Profile profile;
    profile_init(&profile, "tg", PROFILED_GENERATION);
    for (int64_t block = 0; block < 6; block++) {
        for (size_t side = 0; side < 2; side++) {
            int64_t gap_ms = side ? 50 + block % 2 : 10;
            GpuTimeline timeline = {0};
            add(&timeline, "first", 0, 0, 0, 20);
            add(&timeline, "second", 0, 0, 20 + gap_ms, 30 + gap_ms);
            gpu_timeline_finish(&timeline);
            gpu_timeline_add_turn(
                &timeline, &(Turn){.to_ns = (30 + gap_ms) * NS_PER_MS, .side = side, .profile = &profile});
            profile_add_tokens(&profile, side, 1, 1);
            gpu_timeline_release(&timeline);
        }
        profile_end_block(&profile);
    }
    Growths growths = profile_growths(&profile, 1, true);
    /* The CPU was not sampled, so it has no items that could rule anything out. */
    assert_int_equal(growths.count, 3);
    assert_int_equal(growths.items[0].kind, TIME_GPU_IDLE);
    assert_float_equal(growths.items[0].growth_ms, 40.5, 1e-4);
    assert_true(growths.items[0].sure && !growths.items[1].sure && !growths.items[2].sure);
    growths_release(&growths);
    profile_release(&profile);
}

RUN_TESTS(T(a_longer_gap_is_idle_time_and_no_kernel_grows),
          T(work_is_cut_at_the_turn_and_summed_over_streams_and_devices),
          T(idle_time_agrees_with_a_count_of_each_millisecond))
