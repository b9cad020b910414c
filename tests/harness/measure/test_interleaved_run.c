/* Measuring one target, on a fake clock. */
#include "harness/measure/interleaved_run.h"
#include "results/stats/summary/summary.h"
#include "tests/support/simulation.h"
#include "tests/support/support.h"

static const Script PLAIN = {
    .load_ms = 100, .prompt_ms = 200, .token_ms = 20, .fill_ms = 5000, .cold_ms = 900};

static const Estimate *measure(const char *name, Script script, double budget_s) {
    Measurement *measurement = sim_prepare(name, &script, 1);
    assert_ok(measure_interleaved(sim.sides, measurement, 1, budget_s, &err));
    summary_figures(measurement);
    return measurement->results[0].figures;
}

TEST(known_delays_come_out_exactly_without_the_cold_requests) {
    Script quick = PLAIN;
    quick.cold_ms = 500;
    const Estimate *figures = measure("pp100+tg11", quick, 0);
    const double expected[] = {
        [METRIC_PROMPT_TPS] = 500, [METRIC_GEN_TPS] = 50,    [METRIC_TTFT_MS] = 200, [METRIC_E2E_MS] = 400,
        [METRIC_ITL_P50_MS] = 20,  [METRIC_ITL_P99_MS] = 20, [METRIC_LOAD_MS] = 100};
    for (Metric metric = 0; metric < COUNT_OF(expected); metric++) {
        assert_near(figures[metric].low, expected[metric], 1e-6);
        assert_near(figures[metric].high, expected[metric], 1e-6);
    }
    assert_int_equal(figures[METRIC_LOAD_MS].samples, 6);
    assert_non_null(figures[METRIC_RSS_MB].absent);
}

TEST(filling_the_context_is_not_timed) {
    assert_near(measure("pp100@d4096", PLAIN, 0)[METRIC_TTFT_MS].value, 200, 1e-6);
}

TEST(a_run_keeps_to_its_budget_and_does_not_repeat_a_slow_start) {
    Script heavy = PLAIN;
    heavy.load_ms = 60000;
    assert_int_equal(measure("pp100+tg11", heavy, 3)[METRIC_LOAD_MS].samples, 1);
    assert_in_range(sim.now_ns, 62 * NS_PER_S, 63 * NS_PER_S);
}

TEST(a_silent_target_times_out_by_default) {
    Measurement *measurement = sim_prepare("pp8", &(Script){.hangs = true}, 1);
    assert_refused(measure_interleaved(sim.sides, measurement, 1, 0, &err), "no token for 62 s");
    assert_false(running_target_is_alive(&sim.sides[0]));
}

TEST(a_long_warm_up_is_repeated_after_every_start) {
    Script compiling = PLAIN;
    compiling.cold_requests = 3;
    Measurement *measurement = sim_prepare("pp16+tg4", &compiling, 1);
    measurement->spec.warmup = 4;
    measurement->spec.time_s = 30;
    assert_ok(measure_interleaved(sim.sides, measurement, 1, 0, &err));
    summary_figures(measurement);
    assert_true(measurement->results[0].figures[METRIC_TTFT_MS].high == 200 && sim.sides[0].starts == 3);
}

TEST(a_suspension_spoils_no_sample) {
    size_t usual = measure("pp100+tg11", PLAIN, 0)[METRIC_E2E_MS].samples;
    sim.suspends_ns = 2 * NS_PER_S;
    assert_in_range(measure("pp100+tg11", PLAIN, 0)[METRIC_E2E_MS].samples, usual - 2, usual);
    const Result *result = sim.run.measurements->results;
    size_t suspended = 0;
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        suspended += sample->suspended;
        assert_true(sample->warmup || sample->arrivals[10].at_ns == 400 * NS_PER_MS);
    }
    assert_int_equal(suspended, 1);
}

RUN_TESTS(T(known_delays_come_out_exactly_without_the_cold_requests), T(filling_the_context_is_not_timed),
          T(a_run_keeps_to_its_budget_and_does_not_repeat_a_slow_start),
          T(a_silent_target_times_out_by_default), T(a_long_warm_up_is_repeated_after_every_start),
          T(a_suspension_spoils_no_sample))
