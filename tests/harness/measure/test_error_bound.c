/* Seeded replays of whole comparisons. They fail if more than 1 in 100 unchanged ones is called slower. */
#include "tests/support/replay.h"
#include "tests/support/support.h"

enum { REPLAYS = 1000, FEW = 200 };

static const char SLICED[] = "zen5.pp256+tg64.csv", WHOLE[] = "zen5.pp64+tg16.csv";

static void assert_bound(Scenario scenario, int64_t replays) {
    scenario.replays = replays;
    assert_in_range(replay(&scenario).verdicts[VERDICT_SLOWER], 0, (size_t)replays / 100);
}

TEST(recorded_noise_passes_an_unchanged_target_and_finds_five_percent) {
    ReplayTally unchanged = replay(&(Scenario){SLICED, .replays = REPLAYS});
    assert_in_range(unchanged.verdicts[VERDICT_SLOWER], 0, REPLAYS / 100);
    assert_in_range(unchanged.verdicts[VERDICT_SAME], 0.9 * REPLAYS, REPLAYS);
    ReplayTally slower = replay(&(Scenario){SLICED, .extra_pct = 5, .replays = FEW});
    assert_in_range(slower.verdicts[VERDICT_SLOWER], 0.95 * FEW, FEW);
    assert_true(slower.median_s < 45);
}

TEST(the_bound_holds_over_differences_between_starts) {
    assert_bound((Scenario){SLICED, .start_pct = 2}, REPLAYS);
    assert_bound((Scenario){WHOLE, PAIRING_ALTERNATING, .start_pct = 2, .load_s = 60, .budget_s = 20},
                 REPLAYS);
}

TEST(the_bound_holds_for_whole_requests) {
    assert_bound((Scenario){SLICED, PAIRING_ALTERNATING}, REPLAYS);
    assert_bound((Scenario){WHOLE, PAIRING_RESTARTING, .start_pct = 2, .load_s = 20}, REPLAYS);
}

static size_t false_alarms(const char *cases, Script script, double budget_s) {
    size_t count = 0;
    for (size_t comparison = 0; comparison < REPLAYS; comparison++) {
        sim_prepare(cases, (Script[]){script, script}, 2);
        assert_ok(sim_compare((ComparisonPolicy){PAIRING_ALTERNATING, {budget_s}}, &err));
        count += run_verdict(&sim.run) == VERDICT_SLOWER;
    }
    return count;
}

/* The requests are so noisy that the 3% threshold hides no false alarm, and only the test's alpha limits
 * them. */
TEST(the_bound_holds_over_many_cases) {
    assert_in_range(false_alarms("pp8+tg2,pp9+tg2,pp10+tg2,pp11+tg2,pp12+tg2,pp13+tg2",
                                 (Script){10, 200, 20, .request_noise = 0.3}, 8),
                    0, REPLAYS / 100);
}

TEST(the_bound_holds_when_each_start_draws_one_of_two_speeds) {
    assert_in_range(false_alarms("pp8", (Script){10, 400, 20, .request_noise = 0.001, .two_speeds = 0.1}, 6),
                    0, REPLAYS / 100);
    assert_in_range(false_alarms("pp8", (Script){10, 400, 20, .request_noise = 0.001, .two_speeds = 0.1}, 60),
                    0, REPLAYS / 100);
}

TEST(an_endurance_case_keeps_the_bound_among_a_machines_own_stalls_and_finds_planted_ones) {
    static const char CROWDED[] = "zen3-crowded-endurance.pp8+tg8.csv";
    assert_bound((Scenario){CROWDED, .start_pct = 2, .endurance = true}, FEW);
    ReplayTally frozen =
        replay(&(Scenario){CROWDED, .endurance = true, .stall_pct = 2, .stall_ms = 3000, .replays = 50});
    assert_in_range(frozen.verdicts[VERDICT_SLOWER] + frozen.held_up, 45, 50);
}

RUN_TESTS(T(an_endurance_case_keeps_the_bound_among_a_machines_own_stalls_and_finds_planted_ones),
          T(recorded_noise_passes_an_unchanged_target_and_finds_five_percent),
          T(the_bound_holds_over_differences_between_starts), T(the_bound_holds_for_whole_requests),
          T(the_bound_holds_over_many_cases), T(the_bound_holds_when_each_start_draws_one_of_two_speeds))
