#include "harness/measure/slice_check.h"
#include "tests/support/support.h"

/* A prompt of 100 ms, in which one thread waits and the other is queued for a CPU. */
static Watch watch_of(int64_t waits_ms, int64_t queued_ms, Thread threads[4]) {
    const int64_t span_ns = 100 * NS_PER_MS, worked_ns = span_ns - waits_ms * NS_PER_MS;
    threads[0] = (Thread){0, 1};
    threads[1] = (Thread){0, 2};
    threads[2] = (Thread){0, 1, worked_ns, worked_ns};
    threads[3] = (Thread){0, 2, span_ns - queued_ms * NS_PER_MS, span_ns};
    return (Watch){{{0}, {threads, 2}, {threads + 2, 2}, {threads + 2, 2}}, {0, 0, span_ns, span_ns}};
}

static SlicingState state_after(int64_t waits_ms, int64_t queued_ms) {
    Thread threads[2][4];
    Watch whole = watch_of(waits_ms, queued_ms, threads[0]),
          sliced = watch_of(waits_ms / 2, queued_ms, threads[1]);
    SliceCheck check = {0};
    for (int i = 0; i < 3; i++)
        slice_check_sliced(&check, (Watch[]){whole, whole}, (Watch[]){sliced, sliced});
    SlicingState state = slice_check_state(&check, NULL);
    slice_check_release(&check);
    return state;
}

TEST(a_short_wait_is_excused_only_when_another_thread_lost_its_cpu) {
    assert_int_equal(state_after(4, 0), SLICING_INVALID);
    assert_int_equal(state_after(4, 30), SLICING_VALID);
    assert_int_equal(state_after(30, 30), SLICING_INVALID);
}

RUN_TESTS(T(a_short_wait_is_excused_only_when_another_thread_lost_its_cpu))
