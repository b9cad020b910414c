/* Every transition of a measured process's life cycle. */
#include "harness/measure/process_state.h"
#include "tests/support/support.h"

#define STOPPED PROCESS_STOPPED
#define RUNNING PROCESS_RUNNING
#define FROZEN PROCESS_FROZEN
#define THAWED PROCESS_THAWED
#define FAILED PROCESS_FAILED
#define HARMED PROCESS_FAILED_AFTER_FREEZE
#define REFUSED PROCESS_REFUSED

TEST(each_event_leads_from_each_state_to_the_expected_one) {
    /* The columns are the events: start, freeze, thaw, stop, failure, refusal and retry. */
    static const ProcessState EXPECTED[PROCESS_STATE_COUNT][PROCESS_EVENT_COUNT] = {
        [STOPPED] = {RUNNING, STOPPED, STOPPED, STOPPED, FAILED, REFUSED, STOPPED},
        [RUNNING] = {RUNNING, FROZEN, RUNNING, STOPPED, FAILED, REFUSED, RUNNING},
        [FROZEN] = {FROZEN, FROZEN, THAWED, STOPPED, HARMED, REFUSED, FROZEN},
        [THAWED] = {THAWED, FROZEN, THAWED, STOPPED, HARMED, REFUSED, THAWED},
        [FAILED] = {RUNNING, FAILED, FAILED, FAILED, FAILED, REFUSED, STOPPED},
        [HARMED] = {RUNNING, HARMED, HARMED, HARMED, HARMED, REFUSED, STOPPED},
        [REFUSED] = {RUNNING, REFUSED, REFUSED, REFUSED, REFUSED, REFUSED, STOPPED},
    };
    for (ProcessState from = 0; from < PROCESS_STATE_COUNT; from++)
        for (ProcessEvent event = 0; event < PROCESS_EVENT_COUNT; event++)
            REQUIRE(process_state_after(from, event) == EXPECTED[from][event],
                    "event %d leads from state %d to %d", event, from, process_state_after(from, event));
}

TEST(a_process_is_exactly_one_of_stopped_alive_and_failed) {
    for (ProcessState each = 0; each < PROCESS_STATE_COUNT; each++) {
        assert_int_equal(process_state_is_alive(each), each == RUNNING || each == FROZEN || each == THAWED);
        assert_int_equal(process_state_is_failure(each), each != STOPPED && !process_state_is_alive(each));
    }
}

RUN_TESTS(T(each_event_leads_from_each_state_to_the_expected_one),
          T(a_process_is_exactly_one_of_stopped_alive_and_failed))
