/* The expected values are SciPy's. */
#include "results/stats/interval.h"
#include "tests/support/support.h"

TEST(t_quantiles_match) {
    const double cases[][3] = {{0.975, 1, 12.706204736}, {0.975, 2, 4.30265273},  {0.975, 3, 3.182446305},
                               {0.975, 4, 2.776445105},  {0.995, 9, 3.249835542}, {0.95, 30, 1.697260887},
                               {0.999, 101, 3.172892666}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_near(t_quantile(cases[i][0], (size_t)cases[i][1]), cases[i][2], 1e-8);
}

TEST(the_medians_interval_uses_the_binomial_ranks) {
    const size_t cases[][2] = {{6, 1}, {9, 2}, {12, 3}, {30, 10}, {100, 40}, {2000, 956}};
    static double values[2000];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t count = cases[i][0];
        for (size_t j = 0; j < count; j++)
            values[j] = (double)(count - j);
        Interval median = median_interval(values, count);
        assert_near(median.estimate, (count + 1) / 2.0, 0);
        assert_near(median.low, cases[i][1], 0);
        assert_near(median.high, count + 1 - cases[i][1], 0);
    }
}

TEST(few_values_get_a_t_interval_and_one_gets_none) {
    Interval three = median_interval((double[]){15, 10, 11}, 3);
    assert_near(three.estimate, 11, 0);
    assert_near(three.low, 6.97864907, 1e-7);
    assert_near(three.high, 20.00865685, 1e-7);
    assert_true(isinf(median_interval((double[]){4}, 1).high));
}

/* SciPy found where the Bayes factor reaches 50 and 10 by integrating the noncentral t over the prior. */
TEST(the_sequential_bounds_match_numerical_integration) {
    const double values[10] = {-3, 3, -3, 3, -3, 3, -3, 3, -3, 3}; /* a standard error of 1 */
    Interval mean = mean_sequence(values, 10, 0.01, 0.05);
    assert_near(mean.low, -4.60081759, 1e-5);
    assert_near(mean.high, 3.51737181, 1e-5);
    assert_true(isinf(mean_sequence((double[]){1, 1}, 2, 0.01, 0.05).low));
}

TEST(the_bounds_hold_when_looked_at_after_every_value) {
    enum { TRIALS = 4000, LOOKS = 80 };
    Rng rng = {11};
    int low_wrong = 0, high_wrong = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double values[LOOKS];
        bool low = false, high = false;
        for (size_t count = 1; count <= LOOKS; count++) {
            values[count - 1] = random_normal(&rng);
            Interval mean = mean_sequence(values, count, 0.01, 0.05);
            low |= mean.low > 0;
            high |= mean.high < 0;
        }
        low_wrong += low;
        high_wrong += high;
    }
    assert_in_range(low_wrong, 1, TRIALS / 100);
    assert_in_range(high_wrong, TRIALS / 100, TRIALS / 20);
}

RUN_TESTS(T(t_quantiles_match), T(the_medians_interval_uses_the_binomial_ranks),
          T(few_values_get_a_t_interval_and_one_gets_none),
          T(the_sequential_bounds_match_numerical_integration),
          T(the_bounds_hold_when_looked_at_after_every_value))
