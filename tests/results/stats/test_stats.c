/* The basic statistics. The expected values come from SciPy, or from simulation. */
#include "results/stats/basic/sequential.h"
#include "results/stats/basic/t_distribution.h"
#include "tests/support/support.h"

TEST(t_quantiles_and_tails_match) {
    const double cases[][3] = {
        {0.025, 1, 12.706204736}, {0.025, 2, 4.3026527297},    {0.025, 3, 3.1824463053},
        {0.005, 9, 3.2498355416}, {0.05, 30, 1.6972608866},    {0.001, 101, 3.1728926657},
        {1e-06, 2, 707.10572053}, {1e-05, 5.37, 13.962182951}, {2e-06, 4000, 4.6178071705},
        {0.2, 3, 0.97847231236},  {0.45, 1.5, 0.14762664346},  {0.0003, INFINITY, 3.4316144036}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_near(t_upper_quantile(cases[i][0], cases[i][1]) / cases[i][2], 1, 1e-7);
        assert_near(t_upper_tail(cases[i][2], cases[i][1]) / cases[i][0], 1, 1e-6);
    }
}

TEST(welchs_test_matches) {
    MeanEstimate change =
        estimate_difference((double[]){4.8, 5.1, 4.6, 5.3}, (double[]){5.2, 6.9, 6.1, 7.4}, 4);
    assert_near(change.mean / change.standard_error, 2.866747467, 1e-8);
    assert_near(change.df, 3.6191616, 1e-8);
    assert_near(t_upper_tail(change.mean / change.standard_error, change.df), 0.0256841136, 1e-9);
}

TEST(a_single_analysis_is_the_plain_t_interval) {
    MeanEstimate mean = estimate_mean((double[]){0.3, 1.9, -0.4, 2.2, 1.1, 0.8, 1.6, 0.2}, 8);
    assert_near(mean.mean - sequential_half_width(mean, FEWEST_ANALYSES, true, 0.005), -0.1577593166, 1e-8);
    assert_true(
        isinf(sequential_half_width(estimate_mean((double[]){1, 1}, 2), FEWEST_ANALYSES, true, 0.005)));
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

/* The fraction of simulated normal sequences whose bound is wrong at any analysis. */
static double simulated_error_rate(size_t analyses, double alpha, size_t sequences) {
    static Rng rng = {11};
    double bounds[201] = {0};
    for (size_t n = 1; n <= analyses; n++)
        bounds[n] =
            sequential_half_width((MeanEstimate){0, 1, (double)n - 1, n}, analyses, n == analyses, alpha);
    size_t wrong = 0;
    for (size_t sequence = 0; sequence < sequences; sequence++) {
        double sum = 0, squares = 0;
        bool crossed = false;
        for (size_t n = 1; n <= analyses && !crossed; n++) {
            double value = random_normal(&rng);
            sum += value;
            squares += value * value;
            crossed = n > 1 && sum > bounds[n] * sqrt(((double)n * squares - sum * sum) / (double)(n - 1));
        }
        wrong += crossed;
    }
    return (double)wrong / (double)sequences;
}

TEST(all_the_analyses_together_spend_nearly_all_of_alpha_and_no_more) {
    const size_t analyses[] = {4, 6, 12, 25, 60, 200};
    for (size_t i = 0; i < COUNT_OF(analyses); i++) {
        assert_near(simulated_error_rate(analyses[i], 0.05, 100000) / 0.05, 0.88, 0.12);
        assert_near(simulated_error_rate(analyses[i], 0.005, 300000) / 0.005, 0.86, 0.16);
    }
}

RUN_TESTS(T(t_quantiles_and_tails_match), T(welchs_test_matches),
          T(a_single_analysis_is_the_plain_t_interval), T(the_medians_interval_uses_the_binomial_ranks),
          T(few_values_get_a_t_interval_and_one_gets_none),
          T(all_the_analyses_together_spend_nearly_all_of_alpha_and_no_more))
