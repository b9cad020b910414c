#include "harness/measure/slice_check.h"
#include "tests/support/support.h"

/* A prompt of 100 ms, in which one thread waits and the other is queued for a CPU. */
static ThreadActivity activity_of(int64_t waits_ms, int64_t queued_ms, Thread threads[4]) {
    const int64_t span_ns = 100 * NS_PER_MS, worked_ns = span_ns - waits_ms * NS_PER_MS;
    threads[0] = (Thread){0, 1};
    threads[1] = (Thread){0, 2};
    threads[2] = (Thread){0, 1, worked_ns, worked_ns};
    threads[3] = (Thread){0, 2, span_ns - queued_ms * NS_PER_MS, span_ns};
    return (ThreadActivity){{{0}, {threads, 2}, {threads + 2, 2}, {threads + 2, 2}},
                            {0, 0, span_ns, span_ns}};
}

/* Slicing hides half of each side's wait. */
static SlicingState state_after(int64_t base_ms, int64_t head_ms, int64_t queued_ms) {
    Thread threads[4][4];
    ThreadActivity whole[] = {activity_of(base_ms, queued_ms, threads[0]),
                              activity_of(head_ms, queued_ms, threads[1])},
                   sliced[] = {activity_of(base_ms / 2, queued_ms, threads[2]),
                               activity_of(head_ms / 2, queued_ms, threads[3])};
    SliceCheck check = {0};
    for (int i = 0; i < 3; i++)
        slice_check_sliced(&check, whole, sliced);
    SlicingState state = slice_check_state(&check, NULL);
    slice_check_release(&check);
    return state;
}

TEST(a_wait_of_one_side_is_excused_only_if_it_is_tiny_or_another_thread_lost_its_cpu) {
    assert_int_equal(state_after(0, 2, 0), SLICING_VALID);
    assert_int_equal(state_after(0, 4, 0), SLICING_INVALID);
    assert_int_equal(state_after(4, 0, 0), SLICING_INVALID);
    assert_int_equal(state_after(0, 4, 30), SLICING_VALID);
    assert_int_equal(state_after(0, 30, 30), SLICING_INVALID);
}

TEST(a_wait_of_both_sides_is_excused_unless_it_is_large) {
    assert_int_equal(state_after(8, 8, 0), SLICING_VALID);
    assert_int_equal(state_after(8, 14, 0), SLICING_INVALID);
    assert_int_equal(state_after(40, 40, 0), SLICING_INVALID);
}

RUN_TESTS(T(a_wait_of_one_side_is_excused_only_if_it_is_tiny_or_another_thread_lost_its_cpu),
          T(a_wait_of_both_sides_is_excused_unless_it_is_large))
