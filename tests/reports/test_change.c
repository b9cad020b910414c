/* The one wording of a change. The expected texts were worked out from the values, with a calculator. */
#include <math.h>

#include "reports/render/change.h"
#include "tests/support/support.h"

static void assert_text(char *text, const char *expected) {
    assert_string_equal(text, expected);
    free(text);
}

static Change measured(Metric metric, double base, double head, double pct, double low, double high) {
    return change_of(metric, (Slowdown){pct, low, high}, base, head, NAN);
}

TEST(a_speed_and_a_time_that_change_alike_get_one_size) {
    assert_text(change_clause(measured(METRIC_GEN_TPS, 127, 24.6, 415.9, 390, 450), "tg64"),
                "generation in tg64 is 5.2 times slower (127 → 24.6 tok/s), likely 4.9 to 5.5 times");
    assert_text(change_size_text(change_between(METRIC_PROMPT_TPS, 127, 24.6)), "5.2 times slower");
    assert_text(change_size_text(change_between(METRIC_TTFT_MS, 24.6, 127)), "5.2 times slower");
    assert_text(change_size_text(change_between(METRIC_TTFT_MS, 127, 24.6)), "5.2 times faster");
    assert_text(change_size_text(change_between(METRIC_GEN_TPS, 112, 100)), "12% slower");
    assert_text(change_size_text(change_between(METRIC_GEN_TPS, 100, 112)), "12% faster");
    assert_text(change_short_clause(change_between(METRIC_TTFT_MS, 50, 50), NULL),
                "first token is unchanged");
}

TEST(the_values_never_contradict_the_size) {
    assert_text(change_phrase(measured(METRIC_TTFT_MS, 9.71, 10.2, -28.3, -35, -20)),
                "1.39 times faster (9.71 → 6.96 ms), likely 1.25 to 1.54 times");
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        Change change = measured(metric, 40, 41, -20, -25, -15);
        char *stated = change_size_text(change);
        assert_text(change_size_text(change_between(metric, change.base, change.head)), stated);
        free(stated);
    }
}

TEST(what_is_not_a_time_is_not_slower) {
    assert_text(change_clause(change_between(METRIC_RSS_MB, 100, 210), "tg8"),
                "tg8 takes 2.1 times the memory (100 → 210 MB)");
    assert_text(change_size_text(change_between(METRIC_VRAM_MB, 200, 96)), "52% less GPU memory");
    assert_text(change_phrase(measured(METRIC_CACHED_PCT, 84, 1.44, 516, 500, 520)),
                "83 points lower (84% → 1.4%), likely 80 to 83 points");
    assert_text(change_phrase(measured(METRIC_VALID_PCT, 100, 50, 900, 400, 1900)),
                "50 points lower (100% → 50%)");
    assert_text(change_phrase(measured(METRIC_GPU_UTIL_PCT, 95, 0, 9400, 9000, 9800)),
                "95 points lower (95% → 0%)");
    assert_text(change_size_text(change_between(METRIC_GPU_UTIL_PCT, 100, 80)), "20% lower");
    assert_text(change_size_text(change_of_slowdown(METRIC_CACHED_PCT, (Slowdown){516, NAN, NAN})),
                "6.2 times the cache misses");
    assert_text(change_phrase(change_between(METRIC_COUNT, 4, 3)), "25% lower (4.00 → 3.00)");
}

TEST(an_interval_names_its_directions_where_they_differ) {
    assert_text(change_interval_text(measured(METRIC_TTFT_MS, 10, 10, 1, -1.2, 3.4)),
                "1.2% faster to 3.4% slower");
    assert_text(change_interval_text(measured(METRIC_TTFT_MS, 10, 50, 400, 210, INFINITY)),
                "at least 3.1 times");
    assert_text(change_interval_text(measured(METRIC_TTFT_MS, 10, 10, 1, -100, 9)), "at most 9.0% slower");
    assert_text(change_interval_text(measured(METRIC_TTFT_MS, 10, 10, 1, -100, INFINITY)), "too few pairs");
    assert_text(change_interval_text(measured(METRIC_BROKEN_PCT, 0, 35, 35, NAN, NAN)), "-");
}

TEST(a_threshold_that_comes_from_a_floor_is_given_in_its_unit) {
    Change load = change_of(METRIC_LOAD_MS, (Slowdown){1, -5, 5}, 30, 30, 30.4);
    assert_text(change_threshold_text(load, 100 * 500 / 30.4), "+500 ms");
    assert_text(change_threshold_text(load, 25), "25%");
    assert_text(change_threshold_text(change_of(METRIC_RSS_GROWTH_MB, (Slowdown){0}, 0, 0, 200), 10),
                "20 MB");
}

RUN_TESTS(T(a_speed_and_a_time_that_change_alike_get_one_size), T(the_values_never_contradict_the_size),
          T(what_is_not_a_time_is_not_slower), T(an_interval_names_its_directions_where_they_differ),
          T(a_threshold_that_comes_from_a_floor_is_given_in_its_unit))
