/* Which pairing is tried first, and which after a failure. */
#include "harness/measure/pairing_choice.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

TEST(the_first_pairing_is_the_closest_that_suits_the_case) {
    static const struct {
        const char *name;
        Metric gated;
        Pairing requested, expected;
    } ROWS[] = {
        {"pp8+tg8", METRIC_GEN_TPS, PAIRING_NONE, PAIRING_SLICED},
        {"pp8+tg8", METRIC_GEN_TPS, PAIRING_RESTARTING, PAIRING_RESTARTING},
        {"pp8+tg8", METRIC_ITL_P99_MS, PAIRING_NONE, PAIRING_ALTERNATING},
        {"pp8+tg8", METRIC_VRAM_MB, PAIRING_NONE, PAIRING_ALTERNATING},
        {"pp8+tg8@c4", METRIC_GEN_TPS, PAIRING_NONE, PAIRING_ALTERNATING},
        {"pp8+tg8:endurance", METRIC_GEN_TPS, PAIRING_SLICED, PAIRING_ALTERNATING},
        {"pp8+tg8:endurance", METRIC_GEN_TPS, PAIRING_RESTARTING, PAIRING_RESTARTING},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Case spec = {.gate = METRIC_BIT(ROWS[i].gated)};
        assert_ok(case_set_name(&spec, ROWS[i].name, &err));
        PairingChoice choice = pairing_first_choice(&spec, ROWS[i].requested);
        REQUIRE(choice.pairing == ROWS[i].expected, "row %zu is %s, since %s", i,
                pairing_name(choice.pairing), choice.reason);
    }
}

#define CRASHED .process = PROCESS_FAILED
#define CRASHED_AFTER_FREEZE .process = PROCESS_FAILED_AFTER_FREEZE

TEST(a_failure_is_retried_only_in_a_way_that_could_cure_it) {
    static const struct {
        const char *story;
        FailureContext failure;
        Retry expected;
    } ROWS[] = {
        {"a crash in a sliced request",
         {CRASHED_AFTER_FREEZE, .in_sliced_request = true, .freezes_idle = true},
         RETRY_ALTERNATING},
        {"the same when slicing was asked for",
         {CRASHED_AFTER_FREEZE, .in_sliced_request = true, .freezes_idle = true, .requested = PAIRING_SLICED},
         RETRY_NONE},
        {"a crash after resting frozen",
         {CRASHED_AFTER_FREEZE, .freezes_idle = true},
         RETRY_WITHOUT_FREEZING},
        {"the same when alternating was asked for",
         {CRASHED_AFTER_FREEZE, .freezes_idle = true, .requested = PAIRING_ALTERNATING},
         RETRY_WITHOUT_FREEZING},
        {"the same once freezing has been given up", {CRASHED_AFTER_FREEZE}, RETRY_NONE},
        {"a crash of a side that was never frozen", {CRASHED, .freezes_idle = true}, RETRY_NONE},
        {"a crash while starting beside the other side",
         {CRASHED, .while_joining = true, .freezes_idle = true},
         RETRY_RESTARTING},
        {"the same when alternating was asked for",
         {CRASHED, .while_joining = true, .requested = PAIRING_ALTERNATING},
         RETRY_NONE},
        {"the same when already restarting",
         {CRASHED, .while_joining = true, .is_restarting = true},
         RETRY_NONE},
        {"the same of a URL", {CRASHED, .while_joining = true, .is_url = true}, RETRY_NONE},
        {"the same after an interrupt", {CRASHED, .while_joining = true, .interrupted = true}, RETRY_NONE},
        {"a refusal",
         {.process = PROCESS_REFUSED, .in_sliced_request = true, .while_joining = true},
         RETRY_NONE},
        {"an error that is no side's fault",
         {.process = PROCESS_THAWED, .in_sliced_request = true},
         RETRY_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        REQUIRE(pairing_choose_retry(&ROWS[i].failure) == ROWS[i].expected, "row %zu, %s, gives %d", i,
                ROWS[i].story, pairing_choose_retry(&ROWS[i].failure));
}

RUN_TESTS(T(the_first_pairing_is_the_closest_that_suits_the_case),
          T(a_failure_is_retried_only_in_a_way_that_could_cure_it))
