/* Comparing two targets, on a fake clock. */
#include "results/stats/compare/noise.h"
#include "tests/support/simulation.h"
#include "tests/support/support.h"

static const Script PLAIN = {
    .load_ms = 100, .prompt_ms = 200, .token_ms = 20, .fill_ms = 5000, .cold_ms = 900};

static const Budget USUAL = {120, true};

static Measurement *prepare(Script base, Script head) {
    return sim_prepare("pp16+tg4", (Script[]){base, head}, 2);
}

static Verdict finish(Pairing pairing, Budget budget) {
    assert_ok(sim_compare((ComparisonPolicy){pairing, budget}, &err));
    return run_verdict(&sim.run);
}

static Verdict compare(Script base, Script head) {
    prepare(base, head);
    return finish(PAIRING_NONE, USUAL);
}

static void assert_pairing(Pairing pairing, const char *reason) {
    assert_contains(sim.run.measurements->method.reason, reason);
    assert_int_equal(sim.run.measurements->method.pairing, pairing);
}

TEST(every_pairing_gives_the_growth_in_time_whichever_way_the_metric_points) {
    Script slow = PLAIN;
    slow.token_ms *= 2;
    for (Pairing pairing = PAIRING_SLICED; pairing <= PAIRING_RESTARTING; pairing++) {
        const Measurement *measurement = prepare(PLAIN, slow);
        assert_int_equal(finish(pairing, USUAL), VERDICT_SLOWER);
        assert_near(sim_row(METRIC_GEN_TPS)->slowdown.pct, 100, 1e-6);
        assert_near(sim_row(METRIC_E2E_MS)->slowdown.pct, 100 * (320.0 / 260 - 1), 1e-6);
        assert_int_equal(sim_row(METRIC_TTFT_MS)->verdict, VERDICT_SAME);
        assert_near(measurement->results[HEAD].figures[METRIC_ITL_P99_MS].value, 40, 1e-6);
        assert_int_equal(sim.most_loaded, pairing == PAIRING_RESTARTING ? 1 : 2);
        assert_true(measurement->method.spent_s < USUAL.seconds / 2);
    }
    assert_int_equal(compare(slow, PLAIN), VERDICT_FASTER);
    assert_near(sim_row(METRIC_GEN_TPS)->slowdown.pct, -50, 1e-6);
    assert_pairing(PAIRING_SLICED, "stops when");
    slow.token_ms = 1.02 * PLAIN.token_ms;
    assert_int_equal(compare(PLAIN, slow), VERDICT_SAME);
}

TEST(filling_the_context_is_neither_timed_nor_taken_for_a_wait) {
    Script slow_to_fill = PLAIN;
    slow_to_fill.fill_ms *= 2;
    sim_prepare("pp16+tg4@d64", (Script[]){PLAIN, slow_to_fill}, 2);
    assert_int_equal(finish(PAIRING_NONE, USUAL), VERDICT_SAME);
    assert_pairing(PAIRING_SLICED, "");
    assert_near(sim_row(METRIC_TTFT_MS)->base_cost, 200, 1e-6);
}

TEST(without_streaming_the_whole_request_is_gated) {
    Script base = PLAIN, head = PLAIN;
    base.buffers = head.buffers = true;
    head.token_ms *= 2;
    assert_int_equal(compare(base, head), VERDICT_SLOWER);
    assert_true(sim_row(METRIC_E2E_MS)->gated);
}

TEST(a_head_that_stops_early_never_passes) {
    Script head = PLAIN;
    head.stops_after = 1;
    assert_int_equal(compare(PLAIN, head), VERDICT_UNSURE);
}

TEST(a_head_that_reads_less_of_the_prompt_is_judged_by_its_rate) {
    Script head = PLAIN;
    head.reads_at_most = 4;
    head.prompt_ms /= 2;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_near(sim_row(METRIC_PROMPT_TPS)->slowdown.pct, 100, 1e-6);
}

TEST(a_long_warm_up_is_repeated_after_every_start) {
    Script compiling = PLAIN;
    compiling.cold_requests = 3;
    compiling.cold_ms = 50;
    prepare(PLAIN, compiling)->spec.warmup = 4;
    assert_true(finish(PAIRING_NONE, USUAL) == VERDICT_SAME && sim.sides[HEAD].starts > 1);
}

TEST(a_slow_exit_is_waited_for_only_once) {
    Script lingering = PLAIN;
    lingering.exit_ms = 2000;
    prepare(lingering, lingering);
    assert_int_equal(finish(PAIRING_NONE, (Budget){25}), VERDICT_SAME);
}

TEST(a_wait_ends_slicing_and_is_reported_at_its_size_even_beside_a_spinning_thread) {
    for (int variant = 0; variant < 4; variant++) {
        Script base = PLAIN;
        base.spinner = variant & 1;
        Script head = base;
        *(variant & 2 ? &head.first_wait_ms : &head.token_wait_ms) = 40;
        assert_int_equal(compare(base, head), VERDICT_SLOWER);
        assert_pairing(PAIRING_ALTERNATING, "head");
        const MetricComparison *row = sim_row(variant & 2 ? METRIC_TTFT_MS : METRIC_GEN_TPS);
        assert_near(row->base_cost * row->slowdown.pct / 100, 40, 1e-6);
    }
}

TEST(work_done_elsewhere_ends_slicing_whether_the_target_idles_or_spins) {
    Script device = {100, 2, 0.2, .first_wait_ms = 200, .token_wait_ms = 20};
    assert_int_equal(compare(device, device), VERDICT_SAME);
    assert_pairing(PAIRING_ALTERNATING, "busy for only 1%");
    device.spins_in_waits = true;
    assert_int_equal(compare(device, device), VERDICT_SAME);
    assert_pairing(PAIRING_ALTERNATING, "less time when sliced");
    prepare(device, device);
    finish(PAIRING_SLICED, USUAL);
    assert_true(sim_found("slicing-invalid"));
}

static Slowness hiccup(size_t side, const Request *request) {
    return (Slowness){side == HEAD && request->number == 1 ? 6 : 1, 1};
}

TEST(a_short_spin_on_the_clock_ends_slicing) {
    Script head = PLAIN;
    head.first_wait_ms = 30;
    head.spins_in_waits = true;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_near(sim_row(METRIC_TTFT_MS)->slowdown.pct, 15, 1e-6);
}

TEST(one_hiccup_in_a_short_stage_leaves_slicing_alone) {
    Script quick = {100, 1, 20};
    Measurement *measurement = prepare(quick, quick);
    measurement->spec.gate = METRIC_BIT(METRIC_GEN_TPS);
    sim.noise = hiccup;
    assert_int_equal(finish(PAIRING_NONE, USUAL), VERDICT_SAME);
    sim.noise = NULL;
    assert_true(measurement->method.pairing == PAIRING_SLICED && measurement->method.spent_s < 20);
}

TEST(restarting_does_not_blame_a_steady_head_that_is_faster_on_average) {
    Script erratic = {20000, 200, 20, .request_noise = 0.3}, steady = {20000, 170, 17};
    prepare(erratic, steady);
    assert_int_not_equal(finish(PAIRING_RESTARTING, USUAL), VERDICT_SLOWER);
}

TEST(one_start_cannot_judge_the_load_time) {
    Script heavy = {30000, 200, 20}, heavier = {40000, 200, 20};
    prepare(heavy, heavier)->spec.gate = METRIC_BIT(METRIC_LOAD_MS);
    assert_int_equal(finish(PAIRING_NONE, (Budget){20}), VERDICT_UNSURE);
}

TEST(what_cannot_be_sliced_alternates_and_cannot_be_forced) {
    Script remote = PLAIN;
    remote.cannot_freeze = true;
    assert_int_equal(compare(PLAIN, remote), VERDICT_SAME);
    assert_pairing(PAIRING_ALTERNATING, "head cannot be frozen");
    prepare(PLAIN, remote);
    assert_refused(sim_compare((ComparisonPolicy){PAIRING_SLICED, USUAL}, &err), "cannot be sliced");
    prepare(PLAIN, PLAIN)->spec.gate = METRIC_BIT(METRIC_ITL_P99_MS);
    assert_refused(sim_compare((ComparisonPolicy){PAIRING_SLICED, USUAL}, &err),
                   "gates a metric that slicing cannot measure");
    assert_int_equal(finish(PAIRING_NONE, USUAL), VERDICT_SAME);
    assert_pairing(PAIRING_ALTERNATING, "gaps");
}

TEST(a_target_that_fails_because_of_the_pairing_gets_a_gentler_one) {
    Script touchy = PLAIN;
    touchy.fault = FAILS_WHEN_SLICED;
    assert_int_equal(compare(PLAIN, touchy), VERDICT_SAME);
    assert_pairing(PAIRING_ALTERNATING, "head failed when sliced");
    assert_true(sim_found("pairing-failure"));
    touchy.fault = FAILS_WHEN_THAWED;
    assert_int_equal(compare(touchy, PLAIN), VERDICT_SAME);
    assert_pairing(PAIRING_ALTERNATING, "base failed after being frozen");
    touchy.fault = FAILS_BESIDE_ANOTHER;
    for (int order = 0; order < 8; order++) {
        assert_int_equal(compare(order % 2 ? touchy : PLAIN, touchy), VERDICT_SAME);
        assert_pairing(PAIRING_RESTARTING, "beside the other");
    }
}

TEST(a_target_that_fails_by_itself_is_an_error) {
    Script old = PLAIN;
    old.fault = FAILS_WITH_AGE;
    for (int order = 0; order < 8; order++) {
        prepare(PLAIN, old);
        assert_refused(sim_compare((ComparisonPolicy){PAIRING_NONE, USUAL}, &err),
                       "case pp16+tg4: head: worn out");
    }
}

TEST(a_model_that_is_mapped_from_one_file_needs_memory_once) {
    assert_false(plan_both_fit(6000, 0, 10000));
    assert_true(plan_both_fit(6000, 5000, 10000) && plan_both_fit(4000, 0, 10000) &&
                plan_both_fit(6000, 0, 0));
}

TEST(slow_starts_are_shared_by_the_cases_and_extend_the_default_budget) {
    Script heavy = {180000, 2000, 200, .start_noise = 0.005, .request_noise = 0.02}, slow = heavy;
    slow.prompt_ms *= 1.2;
    for (Pairing pairing = PAIRING_ALTERNATING; pairing <= PAIRING_RESTARTING; pairing++) {
        sim_prepare("pp16+tg4,pp8,pp32", (Script[]){heavy, slow}, 2);
        finish(pairing, USUAL);
        for (size_t i = 0; i < 3; i++)
            assert_int_equal(measurement_verdict(&sim.run.measurements[i]), VERDICT_SLOWER);
        assert_in_range(sim.sides[BASE].starts, 3, 4);
    }
}

TEST(a_budget_without_room_for_restarts_is_kept_and_allows_for_differences_between_starts) {
    Script heavy = PLAIN;
    heavy.load_ms = 30000;
    Script slow = heavy;
    slow.prompt_ms *= 1.05;
    prepare(heavy, slow);
    assert_int_equal(finish(PAIRING_NONE, (Budget){60}), VERDICT_UNSURE);
    assert_true(sim_found("single-start") && sim.now_ns <= 120 * NS_PER_S);
    Budget enough = {sim.run.measurements->method.spent_s + sim_row(METRIC_TTFT_MS)->more_s};
    prepare(heavy, slow);
    assert_int_equal(finish(PAIRING_NONE, enough), VERDICT_SLOWER);
    slow.prompt_ms *= 1.2;
    prepare(heavy, slow);
    assert_int_equal(finish(PAIRING_NONE, (Budget){60}), VERDICT_SLOWER);
}

TEST(the_budget_that_an_unsure_verdict_names_usually_gives_one) {
    Script noisy = {100, 200, 20, .request_noise = 0.08};
    int unsure = 0, settled = 0;
    for (int comparison = 0; comparison < 100; comparison++) {
        const Method *method = &prepare(noisy, noisy)->method;
        if (finish(PAIRING_ALTERNATING, (Budget){20}) != VERDICT_UNSURE)
            continue;
        assert_true(method->spent_s <= (method->overtime ? 61 : 21));
        Budget named = {method->spent_s +
                        fmax(sim_row(METRIC_TTFT_MS)->more_s, sim_row(METRIC_GEN_TPS)->more_s)};
        prepare(noisy, noisy);
        unsure++;
        settled += finish(PAIRING_ALTERNATING, named) == VERDICT_SAME;
    }
    assert_true(unsure > 80 && settled > 0.75 * unsure);
}

TEST(a_floor_or_a_metrics_own_threshold_lets_a_slowdown_pass) {
    Script slow = PLAIN;
    slow.prompt_ms += 10;
    const struct {
        char *pct, *floor;
        Verdict verdict;
    } cases[] = {{"3", "9ms", VERDICT_SLOWER},
                 {"3", "11ms", VERDICT_SAME},
                 {"3", "gen_tps=11ms", VERDICT_SLOWER},
                 {"ttft_ms=6", "0", VERDICT_SAME},
                 {"gen_tps=6", "0", VERDICT_SLOWER}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *pct = cases[i].pct, *floor = cases[i].floor;
        assert_ok(thresholds_from_options(&prepare(PLAIN, slow)->spec.thresholds, &(Strings){&pct, 1},
                                          &(Strings){&floor, 1}, &err));
        assert_int_equal(finish(PAIRING_NONE, USUAL), cases[i].verdict);
    }
}

TEST(a_reported_metric_does_not_decide) {
    Script slow_to_load = PLAIN;
    slow_to_load.load_ms *= 2;
    prepare(PLAIN, slow_to_load)->spec.report = METRIC_BIT(METRIC_LOAD_MS);
    assert_ok(sim_compare((ComparisonPolicy){PAIRING_NONE, USUAL, .fixed_blocks = 6}, &err));
    assert_int_equal(run_verdict(&sim.run), VERDICT_SAME);
    assert_int_equal(sim_row(METRIC_LOAD_MS)->verdict, VERDICT_SLOWER);
    assert_int_equal(sim.run.measurements->row_count, 3);
}

TEST(stalls_are_counted_and_reported_under_every_pairing) {
    Script stalling = PLAIN;
    stalling.stalls_every = 7;
    stalling.stall_ms = 3000;
    for (Pairing pairing = PAIRING_SLICED; pairing <= PAIRING_RESTARTING; pairing++) {
        const Result *results = prepare(PLAIN, stalling)->results;
        assert_int_not_equal(finish(pairing, USUAL), VERDICT_SAME);
        assert_true(sim_found("stalled-requests") && sim_found("outlier-pairs"));
        assert_near(results[HEAD].totals.total_s - results[BASE].totals.total_s,
                    3.0 * results[HEAD].totals.stalled, 1e-6);
    }
}

TEST(a_suspension_at_any_moment_spoils_no_pair) {
    for (Pairing pairing = PAIRING_SLICED; pairing <= PAIRING_RESTARTING; pairing++) {
        size_t noticed = 0;
        for (int64_t ms = 10; ms < 8000; ms += 70) {
            prepare(PLAIN, PLAIN)->spec.report |= METRIC_BIT(METRIC_LOAD_MS);
            sim.suspends_ns = ms * NS_PER_MS;
            assert_int_equal(finish(pairing, USUAL), VERDICT_SAME);
            assert_near(sim_row(METRIC_E2E_MS)->slowdown.pct, 0, 1e-9);
            assert_near(sim_row(METRIC_LOAD_MS)->slowdown.pct, 0, 1e-9);
            noticed += sim_found("suspended");
        }
        assert_true(noticed > 20);
    }
    sim.suspends_ns = 0;
}

TEST(a_calibration_recovers_the_noise_and_its_advice_holds) {
    Script noisy = {100, 200, 20, .start_noise = 0.02, .request_noise = 0.03}, slow = noisy;
    Measurement *measurement = prepare(noisy, noisy);
    assert_ok(sim_compare((ComparisonPolicy){PAIRING_ALTERNATING, USUAL, .fixed_s = 2000}, &err));
    noise_assess(measurement, 2, 120);
    Noise noise = sim_row(METRIC_TTFT_MS)->noise;
    assert_near(noise.request_pct, hypot(2, 3), 0.2);
    assert_near(noise.pair_pct, 100 * expm1(M_SQRT2 * hypot(0.02, 0.03)), 0.3);
    assert_near(noise.start_pct, 2, 0.25);
    slow.prompt_ms *= 1 + noise.findable_pct / 100;
    int found = 0, passed = 0;
    for (int comparison = 0; comparison < 200; comparison++) {
        prepare(noisy, slow)->spec.thresholds.pct = (MetricLimits){METRIC_BIT(METRIC_TTFT_MS)};
        found += finish(PAIRING_ALTERNATING, USUAL) == VERDICT_SLOWER;
        prepare(noisy, noisy)->spec.thresholds.pct =
            (MetricLimits){METRIC_BIT(METRIC_COUNT), {[METRIC_COUNT] = noise.threshold_pct}};
        passed += finish(PAIRING_ALTERNATING, USUAL) == VERDICT_SAME;
    }
    assert_in_range(found, 170, 197);
    assert_in_range(passed, 185, 200);
}

RUN_TESTS(T(a_short_spin_on_the_clock_ends_slicing), T(one_hiccup_in_a_short_stage_leaves_slicing_alone),
          T(restarting_does_not_blame_a_steady_head_that_is_faster_on_average),
          T(one_start_cannot_judge_the_load_time), T(a_model_that_is_mapped_from_one_file_needs_memory_once),
          T(every_pairing_gives_the_growth_in_time_whichever_way_the_metric_points),
          T(filling_the_context_is_neither_timed_nor_taken_for_a_wait),
          T(without_streaming_the_whole_request_is_gated), T(a_head_that_stops_early_never_passes),
          T(a_head_that_reads_less_of_the_prompt_is_judged_by_its_rate),
          T(a_long_warm_up_is_repeated_after_every_start), T(a_slow_exit_is_waited_for_only_once),
          T(a_wait_ends_slicing_and_is_reported_at_its_size_even_beside_a_spinning_thread),
          T(work_done_elsewhere_ends_slicing_whether_the_target_idles_or_spins),
          T(what_cannot_be_sliced_alternates_and_cannot_be_forced),
          T(a_target_that_fails_because_of_the_pairing_gets_a_gentler_one),
          T(a_target_that_fails_by_itself_is_an_error),
          T(slow_starts_are_shared_by_the_cases_and_extend_the_default_budget),
          T(a_budget_without_room_for_restarts_is_kept_and_allows_for_differences_between_starts),
          T(the_budget_that_an_unsure_verdict_names_usually_gives_one),
          T(a_floor_or_a_metrics_own_threshold_lets_a_slowdown_pass), T(a_reported_metric_does_not_decide),
          T(stalls_are_counted_and_reported_under_every_pairing),
          T(a_suspension_at_any_moment_spoils_no_pair),
          T(a_calibration_recovers_the_noise_and_its_advice_holds))
