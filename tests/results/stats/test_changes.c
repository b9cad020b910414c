/* Steps and drift, planted in seeded series. */
#include "tests/support/support.h"

#include <float.h>
#include <stdio.h>

#include "results/stats/changepoint/detection.h"

enum { LONGEST = 500 };

static double series[LONGEST];

/* The values are about 100, with a standard deviation of `spread` and the given correlation between
 * neighbours. */
static void make_noise(size_t count, double spread, double correlation, uint64_t seed) {
    Rng rng = rng_stream(seed, count);
    double noise = random_normal(&rng);
    for (size_t i = 0; i < count; i++) {
        series[i] = 100 + spread * noise;
        noise = correlation * noise + sqrt(1 - correlation * correlation) * random_normal(&rng);
    }
}

static void scale(size_t from, size_t to, double factor) {
    for (size_t i = from; i < to; i++)
        series[i] *= factor;
}

/* Plants a change that grows evenly from the point `from` to the point `to`, and then stays. */
static void add_ramp(size_t from, size_t to, double factor) {
    for (size_t i = from + 1; i <= to; i++)
        scale(i, LONGEST, pow(factor, 1 / (double)(to - from)));
}

static size_t count_changes(size_t count) {
    DetectedStep *points;
    size_t found = detect_steps(series, count, &points);
    free(points);
    return found;
}

static DetectedStep only_change(size_t count) {
    DetectedStep *points;
    size_t found = detect_steps(series, count, &points);
    REQUIRE(found == 1, "%zu changes in %zu points", found, count);
    DetectedStep point = points[0];
    free(points);
    return point;
}

TEST(constant_series_of_any_length_and_sign_have_no_change) {
    const double levels[] = {7, 0, -3, DBL_MAX, DBL_MIN};
    for (size_t level = 0; level < COUNT_OF(levels); level++)
        for (size_t count = 0; count < 12; count++) {
            for (size_t i = 0; i < count; i++)
                series[i] = levels[level];
            assert_int_equal(count_changes(count), 0);
            Drift drift = detect_drift(series, count);
            assert_false(drift.certain);
            assert_near(drift.change_pct, 0, 0);
            assert_true(drift.low <= 0 && drift.high >= 0);
        }
}

TEST(an_exact_step_has_its_exact_place_and_size) {
    make_noise(10, 0, 0, 0);
    scale(5, 10, 1.2);
    DetectedStep point = only_change(10);
    assert_true(point.index == 5 && point.earliest == 5 && point.latest == 5);
    assert_near(point.before, 100, 1e-9);
    assert_near(point.after, 120, 1e-9);
    assert_near(point.change_pct, 20, 1e-9);
}

TEST(levels_may_be_zero_or_negative) {
    const double rows[][3] = {{-100, -80, 20}, {50, 0, -100}, {-5, 5, 200}, {DBL_MAX, -DBL_MAX, -200}};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        for (size_t i = 0; i < 12; i++)
            series[i] = rows[row][i >= 6];
        assert_near(only_change(12).change_pct, rows[row][2], 1e-9);
    }
    for (size_t i = 0; i < 12; i++)
        series[i] = i < 6 ? 0 : 3;
    DetectedStep point = only_change(12);
    assert_near(point.after, 3, 1e-9);
    assert_true(point.change_pct == INFINITY);
}

TEST(a_step_is_found_in_a_short_series) {
    for (size_t count = 8; count <= 20; count++) {
        make_noise(count, 1, 0, 1);
        scale(count / 2, count, 1.2);
        assert_int_equal(only_change(count).index, count / 2);
    }
}

TEST(a_large_step_is_found_once_two_points_follow_even_in_noise_that_wanders) {
    for (uint64_t seed = 0; seed < 20; seed++) {
        make_noise(202, 1, seed % 2 ? 0.9 : 0, seed);
        scale(200, 202, 0.85);
        assert_int_equal(count_changes(201), 0);
        assert_int_equal(only_change(202).index, 200);
    }
}

TEST(a_lone_outlier_is_no_change_wherever_it_lies) {
    const double factors[] = {0, 0.5, 1.05, 1.3, 1000};
    for (size_t count = 4; count < 40; count += count / 2)
        for (size_t at = 0; at < count; at++)
            for (size_t i = 0; i < 2 * COUNT_OF(factors); i++) {
                make_noise(count, (double)(i % 2), 0, 2);
                series[at] *= factors[i / 2];
                assert_int_equal(count_changes(count), 0);
                assert_false(detect_drift(series, count).certain);
            }
}

TEST(three_slow_points_are_a_change_unless_such_bursts_are_common) {
    make_noise(LONGEST, 1, 0, 3);
    scale(250, 253, 1.5);
    assert_int_equal(count_changes(LONGEST), 2);
    for (size_t at = 20; at < LONGEST; at += 100)
        scale(at, at + 2, 1.5);
    assert_int_equal(count_changes(LONGEST), 0);
}

TEST(a_rounded_value_that_flickers_has_not_changed_until_it_stays) {
    Rng rng = {4};
    for (size_t i = 0; i < LONGEST; i++)
        series[i] = 10 + (rng_unit(&rng) < 0.15);
    assert_int_equal(count_changes(LONGEST), 0);
    for (size_t i = 300; i < LONGEST; i++)
        series[i] += 2;
    assert_int_equal(only_change(LONGEST).index, 300);
}

TEST(many_close_steps_are_not_mistaken_for_noise) {
    make_noise(LONGEST, 1, 0, 5);
    for (size_t at = 10; at < LONGEST; at += 20)
        scale(at, at + 10, 1.1);
    DetectedStep *points;
    assert_int_equal(detect_steps(series, LONGEST, &points), 49);
    for (size_t i = 0; i < 49; i++)
        assert_int_equal(points[i].index, 10 * (i + 1));
    free(points);
}

TEST(intervals_hold_the_true_size_and_place) {
    size_t sizes = 0, places = 0, width = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        make_noise(200, 2, 0, seed);
        scale(120, 200, 1.05);
        DetectedStep *points;
        if (detect_steps(series, 200, &points) == 1) {
            sizes += points->low <= 5 && 5 <= points->high && points->high - points->low < 3;
            places += points->earliest <= 120 && 120 <= points->latest;
            width += points->latest - points->earliest;
        }
        free(points);
    }
    assert_in_range(sizes, 182, 199);
    assert_in_range(places, 190, 200);
    assert_in_range(width, 1, 200 * 6);
}

TEST(unchanged_series_are_seldom_flagged_even_if_correlated) {
    const double correlations[] = {0, 0.5, 0.9};
    for (size_t i = 0; i < COUNT_OF(correlations); i++) {
        size_t flagged = 0, drifted = 0;
        for (uint64_t seed = 0; seed < 300; seed++) {
            size_t count = seed % 3 ? 40 : LONGEST;
            make_noise(count, 2, correlations[i], seed);
            flagged += count == LONGEST && count_changes(count);
            drifted += detect_drift(series, count).certain;
        }
        assert_in_range(flagged, 0, 5);
        assert_in_range(drifted, 0, 3);
    }
}

TEST(noise_that_wanders_far_is_not_cut_into_short_levels) {
    size_t flagged = 0;
    for (uint64_t seed = 0; seed < 60; seed++) {
        make_noise(LONGEST, 1, 0.95, seed);
        flagged += count_changes(LONGEST) > 0;
    }
    assert_in_range(flagged, 0, 3);
}

/* The sliced pairs of a recording, as ratios of generation time in order. */
static size_t read_recorded_ratios(double *ratios, size_t room) {
    FILE *file = fopen(TOKPACE_SOURCE "/tests/bench/noise/zen5.pp256+tg64.csv", "r");
    REQUIRE(file, "the recording is missing");
    size_t count = 0;
    double a, b;
    for (char line[200]; count < room && fgets(line, sizeof line, file);)
        if (sscanf(line, "%*d,sliced,%*f,%lf,%*f,%lf", &a, &b) == 2)
            ratios[count++] = b / a;
    fclose(file);
    REQUIRE(count, "the recording is empty");
    return count;
}

TEST(a_step_of_four_percent_is_found_in_recorded_noise_with_glitches) {
    double ratios[LONGEST];
    size_t recorded = read_recorded_ratios(ratios, LONGEST), flagged = 0, hits = 0;
    Rng rng = {6};
    for (int round = 0; round < 40; round++) {
        for (size_t i = 0; i < LONGEST; i++) {
            series[i] = 0;
            for (size_t first = rng_below(&rng, recorded), pair = 0; pair < 6; pair++)
                series[i] += ratios[(first + pair) % recorded];
            series[i] *= rng_unit(&rng) < 0.01 ? 1.5 : 1;
        }
        flagged += count_changes(LONGEST) > 0;
        size_t at = 20 + rng_below(&rng, LONGEST - 40);
        scale(at, LONGEST, 1.04);
        DetectedStep *points;
        hits +=
            detect_steps(series, LONGEST, &points) == 1 && points->index + 5 >= at && points->index <= at + 5;
        free(points);
    }
    assert_in_range(flagged, 0, 2);
    assert_in_range(hits, 38, 40);
}

TEST(a_ramp_is_drift_and_not_a_staircase) {
    const size_t ramps[][2] = {{0, LONGEST - 1}, {150, 350}, {400, LONGEST - 1}};
    for (size_t i = 0; i < 2 * COUNT_OF(ramps); i++) {
        make_noise(LONGEST, (double)(i % 2), 0, 7);
        add_ramp(ramps[i / 2][0], ramps[i / 2][1], 1.15);
        assert_int_equal(count_changes(LONGEST), 0);
        Drift drift = detect_drift(series, LONGEST);
        assert_true(drift.certain && drift.low <= 15 && 15 <= drift.high);
        assert_near(drift.change_pct, 15, 1);
    }
}

TEST(a_steep_change_over_a_few_points_is_still_a_step) {
    make_noise(100, 1, 0, 8);
    add_ramp(50, 58, 1.12);
    scale(50, 100, 1.1);
    assert_in_range(count_changes(100), 1, 2);
}

TEST(drift_leaves_out_steps) {
    make_noise(LONGEST, 1, 0, 9);
    scale(200, LONGEST, 1.2);
    assert_false(detect_drift(series, LONGEST).certain);
    add_ramp(0, LONGEST - 1, 0.94);
    assert_near(only_change(LONGEST).change_pct, 20, 1);
    Drift drift = detect_drift(series, LONGEST);
    assert_true(drift.certain);
    assert_near(drift.change_pct, -6, 1);
}

TEST(a_drift_too_slight_to_show_between_any_two_steps_adds_up) {
    make_noise(LONGEST, 1, 0, 10);
    for (size_t at = 50; at < LONGEST; at += 100)
        scale(at, at + 50, 1.2);
    add_ramp(0, LONGEST - 1, 1.15);
    Drift drift = detect_drift(series, LONGEST);
    assert_true(drift.certain && drift.low <= 15 && 15 <= drift.high);
}

RUN_TESTS(T(constant_series_of_any_length_and_sign_have_no_change),
          T(an_exact_step_has_its_exact_place_and_size), T(levels_may_be_zero_or_negative),
          T(a_step_is_found_in_a_short_series),
          T(a_large_step_is_found_once_two_points_follow_even_in_noise_that_wanders),
          T(a_lone_outlier_is_no_change_wherever_it_lies),
          T(three_slow_points_are_a_change_unless_such_bursts_are_common),
          T(a_rounded_value_that_flickers_has_not_changed_until_it_stays),
          T(many_close_steps_are_not_mistaken_for_noise), T(intervals_hold_the_true_size_and_place),
          T(unchanged_series_are_seldom_flagged_even_if_correlated),
          T(a_step_of_four_percent_is_found_in_recorded_noise_with_glitches),
          T(noise_that_wanders_far_is_not_cut_into_short_levels), T(a_ramp_is_drift_and_not_a_staircase),
          T(a_steep_change_over_a_few_points_is_still_a_step), T(drift_leaves_out_steps),
          T(a_drift_too_slight_to_show_between_any_two_steps_adds_up))
