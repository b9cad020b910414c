/* Seeded replays of bisections over 85 commits. */
#include "tests/support/history.h"
#include "tests/support/support.h"

static Outcomes bisect(double extra_pct, History history) {
    return replay_bisections(&(Scenario){"zen5.pp256+tg64.csv", .extra_pct = extra_pct, .replays = 100},
                             &history);
}

TEST(ten_percent_is_traced_to_its_commit_in_few_builds) {
    Outcomes got = bisect(10, (History){1});
    assert_in_range(got.exact, 95, 100);
    assert_true(got.mean_builds <= 12);
}

TEST(one_false_reading_does_not_lead_the_search_astray) {
    assert_in_range(bisect(10, (History){1, .lies_once = true}).exact, 90, 100);
}

TEST(two_culprits_are_found_among_commits_that_do_not_build) {
    assert_in_range(bisect(10, (History){2, 0.1}).covered, 90, 100);
}

TEST(another_rows_culprit_is_confirmed_without_a_search) {
    Outcomes got = bisect(10, (History){1, .lead = LEAD_GUILTY});
    assert_in_range(got.exact, 95, 100);
    assert_true(got.mean_builds <= 5);
}

TEST(another_rows_culprit_is_not_blamed_for_this_row) {
    assert_in_range(bisect(10, (History){1, .lead = LEAD_INNOCENT}).exact, 95, 100);
}

TEST(a_drift_is_called_one) {
    assert_in_range(bisect(30, (History){.drifts = true}).drifts, 90, 100);
}

TEST(a_step_is_found_even_after_a_drift) {
    Scenario scenario = {"zen5.pp256+tg64.csv", .extra_pct = 30, .replays = 30};
    assert_in_range(replay_bisections(&scenario, &(History){1, .drifts = true}).named, 27, 30);
}

TEST(nobody_is_blamed_for_noise) {
    assert_in_range(bisect(0, (History){0}).blamed, 0, 1);
}

RUN_TESTS(T(ten_percent_is_traced_to_its_commit_in_few_builds),
          T(one_false_reading_does_not_lead_the_search_astray),
          T(two_culprits_are_found_among_commits_that_do_not_build),
          T(another_rows_culprit_is_confirmed_without_a_search),
          T(another_rows_culprit_is_not_blamed_for_this_row), T(a_drift_is_called_one),
          T(a_step_is_found_even_after_a_drift), T(nobody_is_blamed_for_noise))
