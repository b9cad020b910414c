/* What must hold of the statistics of plain series of numbers. The expected values come from closed forms,
 * from counting and from symmetry. */
#include "results/stats/basic/sequential.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/bisect/culprit_posterior.h"
#include "results/stats/changepoint/detection.h"
#include "results/stats/compare/unpaired.h"
#include "tests/support/property.h"

enum { LONGEST = 120 };

typedef struct {
    double values[LONGEST];
    size_t count;
} Numbers;

/* Positive, with steps, a slope and outliers. */
static Numbers random_series(void) {
    Rng rng = rng_stream(2, seed);
    Numbers series = {.count = 1 + rng_below(&rng, LONGEST)};
    double level = 50, noise = pow(10, -1 - 2 * rng_unit(&rng)), slope = seed % 3 ? 0 : 0.002;
    for (size_t i = 0; i < series.count; i++) {
        level *= exp(slope + (rng_below(&rng, 30) ? 0 : 0.3 * random_normal(&rng)));
        series.values[i] = level * exp(noise * random_normal(&rng));
        series.values[i] *= rng_below(&rng, 40) ? 1 : 3;
    }
    return series;
}

/* Runs of values that are zero, negative, huge or tiny, as a file may hold them. */
static Numbers odd_series(void) {
    static const double ODD[] = {0, 0, 1, 1, -1, 2, 100, -100, 1e-300, 1e300, -1e300, 5e-324, 1.7e308};
    Rng rng = rng_stream(3, seed);
    Numbers series = {.count = rng_below(&rng, LONGEST)};
    size_t kinds = seed % 2 ? COUNT_OF(ODD) : 8, run = 1 + rng_below(&rng, 30);
    for (size_t i = 0; i < series.count; i++)
        series.values[i] = i && rng_below(&rng, run) ? series.values[i - 1] : ODD[rng_below(&rng, kinds)];
    return series;
}

static Numbers mapped(Numbers series, double factor, double power) {
    for (size_t i = 0; i < series.count; i++)
        series.values[i] = factor * pow(series.values[i], power);
    return series;
}

TEST(t_bounds_match_their_closed_forms_and_invert_the_tails) {
    for (seed = 0; seed < SEEDS; seed++) {
        Rng rng = rng_stream(4, seed);
        double tail = 0.49 * pow(10, -5 * rng_unit(&rng)), df = pow(10, 4 * rng_unit(&rng));
        HOLDS(fabs(t_upper_quantile(tail, 1) * tan(M_PI * tail) - 1) < 1e-5);
        HOLDS(fabs(t_upper_quantile(tail, 2) * sqrt(2 * tail * (1 - tail)) / (1 - 2 * tail) - 1) < 1e-5);
        double bound = t_upper_quantile(tail, df);
        HOLDS(fabs(t_upper_tail(bound, df) / tail - 1) < 1e-5);
        HOLDS(bound > t_upper_quantile(tail, 2 * df) && bound > t_upper_quantile(tail, INFINITY));
    }
}

TEST(more_interim_analyses_and_a_smaller_error_widen_a_bound) {
    for (seed = 0; seed < SEEDS; seed++) {
        Rng rng = rng_stream(5, seed);
        size_t count = 5 + rng_below(&rng, 100), analyses = count + rng_below(&rng, 500);
        double error = 0.05 * pow(10, -2 * rng_unit(&rng));
        MeanEstimate estimate = {0, 1, (double)count - 1, count};
        double reach = sequential_half_width(estimate, analyses, false, error);
        HOLDS(isfinite(reach) && reach > t_upper_quantile(error, estimate.df));
        HOLDS(sequential_half_width(estimate, analyses, true, error) < reach);
        HOLDS(sequential_half_width(estimate, 4 * analyses, false, error) > reach);
        HOLDS(sequential_half_width(estimate, analyses, false, error / 2) > reach);
    }
}

TEST(a_median_splits_the_values_in_any_order_and_unit) {
    for (seed = 0; seed < SEEDS; seed++) {
        Numbers series = random_series(), turned = series, larger = mapped(series, 1000, 1);
        for (size_t i = 0; i < series.count; i++)
            turned.values[i] = series.values[series.count - 1 - i];
        Interval median = median_interval(series.values, series.count),
                 again = median_interval(turned.values, series.count),
                 scaled = median_interval(larger.values, series.count);
        size_t below = 0, above = 0;
        for (size_t i = 0; i < series.count; i++) {
            below += series.values[i] < median.estimate;
            above += series.values[i] > median.estimate;
        }
        HOLDS(below == series.count / 2 && above == below);
        HOLDS(median.low <= median.estimate && median.estimate <= median.high);
        HOLDS(median.low == again.low && median.high == again.high);
        HOLDS(same(1000 * median.low, scaled.low) && same(1000 * median.high, scaled.high));
    }
}

TEST(a_medians_interval_holds_the_true_one_19_times_in_20) {
    enum { TRIALS = 4000 };
    Rng rng = {6};
    for (size_t count = 2; count < 40; count += 1 + count / 4) {
        size_t held = 0;
        for (size_t trial = 0; trial < TRIALS; trial++) {
            double values[40];
            for (size_t i = 0; i < count; i++)
                values[i] = 7 * exp(random_normal(&rng));
            Interval median = median_interval(values, count);
            held += median.low <= 7 && 7 <= median.high;
        }
        assert_near((double)held / TRIALS, 0.965, 0.03);
    }
}

/* `sign` is -1 if one series rises where the other falls. Returns the number of steps. */
static size_t expect_same_changes(Numbers a, Numbers b, double sign) {
    DetectedStep *steps[2];
    size_t count = detect_steps(a.values, a.count, &steps[0]);
    HOLDS(detect_steps(b.values, b.count, &steps[1]) == count);
    for (size_t i = 0; i < count; i++) {
        const DetectedStep *own = &steps[0][i], *other = &steps[1][i];
        HOLDS(own->index == other->index && own->earliest == other->earliest && own->latest == other->latest);
        HOLDS(same(log1p(own->change_pct / 100), sign * log1p(other->change_pct / 100)));
    }
    Drift drifts[] = {detect_drift(a.values, a.count), detect_drift(b.values, b.count)};
    HOLDS(drifts[0].certain == drifts[1].certain);
    HOLDS(same(log1p(drifts[0].change_pct / 100), sign * log1p(drifts[1].change_pct / 100)));
    free(steps[0]);
    free(steps[1]);
    return count;
}

TEST(changes_are_the_same_in_any_unit_and_mirrored_between_a_rate_and_its_time) {
    size_t steps = 0;
    for (seed = 0; seed < SEEDS; seed++) {
        Numbers series = random_series();
        steps += expect_same_changes(series, mapped(series, 1e6, 1), 1);
        expect_same_changes(series, mapped(series, 1000, -1), -1);
    }
    assert_true(steps > SEEDS / 2);
}

static void expect_sound_changes(Numbers series) {
    DetectedStep *steps = NULL;
    size_t count = detect_steps(series.values, series.count, &steps);
    for (const DetectedStep *step = steps; step < steps + count; step++) {
        HOLDS(step == steps || step[-1].index < step->index);
        HOLDS(0 < step->earliest && step->earliest <= step->index && step->index <= step->latest &&
              step->latest < series.count);
        HOLDS(step->low <= step->change_pct && step->change_pct <= step->high);
        HOLDS(step->change_pct > 0 ? step->after >= step->before : step->after <= step->before);
    }
    Drift drift = detect_drift(series.values, series.count);
    HOLDS(drift.low <= drift.change_pct && drift.change_pct <= drift.high);
    HOLDS(!drift.certain || drift.low > 0 || drift.high < 0);
    free(steps);
}

TEST(changes_lie_within_the_series_and_their_intervals_whatever_the_values) {
    for (seed = 0; seed < SEEDS; seed++) {
        expect_sound_changes(random_series());
        expect_sound_changes(odd_series());
    }
}

TEST(an_exact_step_is_found_exactly_and_a_constant_has_none) {
    for (seed = 0; seed < SEEDS; seed++) {
        Rng rng = rng_stream(7, seed);
        Numbers series = {.count = 8 + rng_below(&rng, LONGEST - 8)};
        size_t at = 2 + rng_below(&rng, series.count - 3);
        double level = (seed % 2 ? 1 : -1) * exp(10 * random_normal(&rng)),
               factor = seed % 3 ? 1.1 + rng_unit(&rng) : 1;
        for (size_t i = 0; i < series.count; i++)
            series.values[i] = i < at ? level : level * factor;
        DetectedStep *steps = NULL;
        HOLDS(detect_steps(series.values, series.count, &steps) == (factor != 1));
        HOLDS(!steps || (steps->index == at && same(steps->change_pct, copysign(100 * factor - 100, level))));
        HOLDS(!detect_drift(series.values, series.count).certain);
        free(steps);
    }
}

TEST(a_posterior_sums_to_one_whatever_the_order_and_unit_of_its_probes) {
    enum { PROBES = 12 };
    for (seed = 0; seed < SEEDS; seed++) {
        Rng rng = rng_stream(8, seed);
        size_t count = 2 + rng_below(&rng, 200), versions[PROBES];
        double noise = pow(10, -4 * rng_unit(&rng)), readings[PROBES];
        for (size_t i = 0; i < PROBES; i++) {
            versions[i] = 1 + rng_below(&rng, count - 1);
            readings[i] = 0.1 * random_normal(&rng);
        }
        CulpritPosterior forwards = posterior_new(count, 0.1, noise),
                         backwards = posterior_new(count, 0.8, 8 * noise);
        for (size_t i = 0; i < PROBES; i++) {
            posterior_add_probe(&forwards, versions[i], readings[i]);
            posterior_add_probe(&backwards, versions[PROBES - 1 - i], 8 * readings[PROBES - 1 - i]);
        }
        for (size_t i = 1; i < count; i++)
            HOLDS(forwards.chances[i] > 0 && same(forwards.chances[i], backwards.chances[i]));
        size_t good, bad;
        posterior_range(&forwards, 0.05, &good, &bad);
        HOLDS(same(posterior_chance(&forwards, 0, count - 1), 1));
        HOLDS(good < bad && bad < count && posterior_chance(&forwards, good, bad) >= 0.9);
        double gain = posterior_gain(&forwards, rng_unit(&rng));
        HOLDS(gain >= -1e-12 && gain <= posterior_gain(&forwards, 0.5) && posterior_gain(&forwards, 0.5) < 1);
        posterior_release(&forwards);
        posterior_release(&backwards);
    }
}

static SummaryTable summary_table_of(const double *rates, size_t count, double factor) {
    SummaryTable summary = {0};
    for (size_t i = 0; i < count; i++) {
        SummaryResult *entry = summary_table_add(&summary, "engine", i);
        summary_result_set_dimensions(entry, (CaseDimensions){.tokens = 64});
        summary_result_set(entry, METRIC_GEN_TPS, factor * rates[i]);
    }
    return summary;
}

static UnpairedRow compared(SummaryTable base, SummaryTable head) {
    Unpaired result;
    assert_ok(unpaired_compare(&result, (SummaryTable[]){base, head}, &(Strings){0}, &(Thresholds){0}, &err));
    HOLDS(result.row_count == 1);
    UnpairedRow row = result.rows[0];
    unpaired_release(&result);
    return row;
}

TEST(unpaired_figures_mirror_and_are_never_the_same) {
    for (seed = 0; seed < SEEDS; seed++) {
        Numbers rates = random_series();
        double factor = pow(1.2, (double)(seed % 21) - 10);
        SummaryTable base = summary_table_of(rates.values, rates.count, 1),
                     head = summary_table_of(rates.values, rates.count, factor);
        UnpairedRow row = compared(base, head), mirror = compared(head, base);
        HOLDS(same(row.slowdown.pct, 100 / factor - 100) && same(mirror.slowdown.pct, 100 * factor - 100));
        HOLDS(same((100 + row.slowdown.low) * (100 + mirror.slowdown.high), 1e4));
        HOLDS(row.verdict != VERDICT_SAME &&
              (row.verdict == VERDICT_SLOWER) == (mirror.verdict == VERDICT_FASTER));
        HOLDS(factor > 0.4 || row.verdict == VERDICT_SLOWER);
        summary_table_release(&base);
        summary_table_release(&head);
    }
}

RUN_TESTS(T(t_bounds_match_their_closed_forms_and_invert_the_tails),
          T(more_interim_analyses_and_a_smaller_error_widen_a_bound),
          T(a_median_splits_the_values_in_any_order_and_unit),
          T(a_medians_interval_holds_the_true_one_19_times_in_20),
          T(changes_are_the_same_in_any_unit_and_mirrored_between_a_rate_and_its_time),
          T(changes_lie_within_the_series_and_their_intervals_whatever_the_values),
          T(an_exact_step_is_found_exactly_and_a_constant_has_none),
          T(a_posterior_sums_to_one_whatever_the_order_and_unit_of_its_probes),
          T(unpaired_figures_mirror_and_are_never_the_same))
