/* How often made-up histories fail a job. tests/bench/false_steps.py runs many more of them. */
#include "tests/support/false_steps.h"
#include "tests/support/support.h"

#define RECORDING "zen5.pp256+tg64.csv"

static MadeSeries wandering(const char *noise, double shape, int64_t trials) {
    return (MadeSeries){noise, shape, .spread_pct = 1, .series = 1, .trials = trials, .seed = 1};
}

TEST(noise_that_wanders_often_looks_like_a_step_and_seldom_counts) {
    const MadeSeries forms[] = {wandering("walk", 1, 600), wandering("walk", 0.3, 600),
                                wandering("ar", 0.9, 600)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        StepTally tally = false_steps_count(&forms[i]);
        assert_in_range(tally.candidates, 36, 600);
        assert_in_range(tally.open, 0, 6);
    }
}

TEST(forty_series_share_the_chance_of_a_false_alarm) {
    MadeSeries made = wandering("walk", 0.5, 100);
    made.series = 40;
    assert_in_range(false_steps_count(&made).open, 0, 1);
}

TEST(a_large_step_counts_even_in_a_random_walk_and_at_the_newest_two_points) {
    MadeSeries made = wandering("walk", 1, 200);
    made.step_pct = 20;
    assert_in_range(false_steps_count(&made).open, 190, 200);
    made.after = 2;
    assert_in_range(false_steps_count(&made).open, 190, 200);
}

TEST(paired_comparisons_refute_false_steps_and_confirm_the_newest_commit) {
    MadeSeries made = wandering("walk", 1, 100);
    made.threshold_pct = 3;
    made.spread_pct = 2;
    made.recording = RECORDING;
    StepTally unchanged = false_steps_count(&made);
    assert_in_range(unchanged.comparisons, 5, 100);
    assert_in_range(unchanged.open, 0, 1);
    made.trials = 40;
    made.step_pct = 20;
    made.after = 1;
    assert_in_range(false_steps_count(&made).open, 36, 40);
}

RUN_TESTS(T(noise_that_wanders_often_looks_like_a_step_and_seldom_counts),
          T(forty_series_share_the_chance_of_a_false_alarm),
          T(a_large_step_counts_even_in_a_random_walk_and_at_the_newest_two_points),
          T(paired_comparisons_refute_false_steps_and_confirm_the_newest_commit))
