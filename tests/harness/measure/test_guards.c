/* A comparison's guards against stalls, ageing, slow starts and broken output, on a fake clock. */
#include "reports/run/sections.h"
#include "tests/support/simulation.h"
#include "tests/support/support.h"

#define CASES "pp16+tg4,pp8,pp8+tg8:endurance"
enum { ENDURANCE = 2 };

static const Script PLAIN = {.load_ms = 100,
                             .prompt_ms = 20,
                             .token_ms = 5,
                             .cold_ms = 10,
                             .start_noise = 0.003,
                             .request_noise = 0.02};
static const Budget USUAL = {120, true};

static void prepare(Script base, Script head) {
    sim_prepare(CASES, (Script[]){base, head}, 2);
    sim.run.threshold_pct = DEFAULT_THRESHOLD_PCT;
    sim_guard();
}

static Verdict finish(ComparisonPolicy policy) {
    assert_ok(sim_compare(policy, &err));
    return run_verdict(&sim.run);
}

static Verdict compare(Script base, Script head) {
    prepare(base, head);
    return finish((ComparisonPolicy){PAIRING_NONE, USUAL});
}

static void assert_headline(const char *words) {
    char *sentence = verdict_sentence(&sim.run);
    assert_contains(sentence, words);
    free(sentence);
}

static double added(Metric metric) {
    return sim_row(metric)->base_cost * sim_row(metric)->slowdown.pct / 100;
}

TEST(an_unchanged_target_passes_after_one_start_has_served_every_request) {
    assert_int_equal(compare(PLAIN, PLAIN), VERDICT_SAME);
    const Result *head = &sim.run.measurements[ENDURANCE].results[HEAD];
    assert_int_equal(head->totals.requests, USUAL_ENDURANCE_REQUESTS);
    assert_int_equal(head->samples->start, head->samples[head->sample_count - 1].start);
    for (Metric metric = METRIC_TTFT_STALL_MS; metric <= METRIC_AGE_RATIO; metric++)
        assert_true(sim_row(metric)->gated);
    assert_true(sim_row(METRIC_LOAD_MS)->gated && sim_row(METRIC_FIRST_REQUEST_MS)->gated);
    assert_true(sim_left_unchecked("peak memory") && sim_left_unchecked("leaks"));
}

TEST(a_rare_freeze_is_slower_and_is_placed_before_or_within_the_stream) {
    Script head = PLAIN;
    head.stall_ms = 3000;
    head.stall_share = 0.02;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_int_equal(sim_row(METRIC_ITL_STALL_MS)->verdict, VERDICT_SAME);
    assert_headline("head stalled before the first token");
    head.stall_share = 0;
    head.pause_share = 0.03;
    head.stall_ms = 300;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_int_equal(sim_row(METRIC_TTFT_STALL_MS)->verdict, VERDICT_SAME);
    assert_headline("head stalled between tokens");
    assert_true(sim.now_ns < 180 * NS_PER_S);
}

TEST(stalls_that_both_sides_have_are_no_regression) {
    Script both = PLAIN;
    both.stall_ms = 200;
    both.stall_share = both.pause_share = 0.02;
    size_t alarms = 0;
    for (int comparison = 0; comparison < 40; comparison++)
        alarms += verdict_is_regression(compare(both, both));
    assert_in_range(alarms, 0, 1);
}

TEST(slowing_with_age_is_found_under_every_pairing_and_is_no_stall) {
    Script head = PLAIN;
    head.ages_after = 100;
    head.ageing = 2;
    for (Pairing pairing = PAIRING_NONE; pairing <= PAIRING_RESTARTING; pairing++) {
        prepare(PLAIN, head);
        assert_int_equal(finish((ComparisonPolicy){pairing, USUAL}), VERDICT_SLOWER);
        assert_near(sim_row(METRIC_AGE_RATIO)->slowdown.pct, 200, 10);
        assert_int_not_equal(sim_row(METRIC_TTFT_STALL_MS)->verdict, VERDICT_SLOWER);
        assert_headline("slows down with age");
    }
    head.ageing = 0.2;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_int_equal(compare(head, head), VERDICT_SAME);
}

TEST(a_base_that_warms_up_slowly_does_not_count_against_head) {
    Script base = PLAIN;
    base.prompt_ms *= 2;
    base.token_ms *= 2;
    base.ages_after = 100;
    base.ageing = -0.5;
    assert_int_equal(compare(base, PLAIN), VERDICT_FASTER);
}

TEST(a_later_start_or_a_longer_first_request_is_slower_past_its_floor) {
    Script head = PLAIN;
    head.load_ms += 4000;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_near(added(METRIC_LOAD_MS), 4000, 1);
    /* Four more starts do not fit this budget, and do fit its overtime. */
    prepare(PLAIN, head);
    assert_int_equal(finish((ComparisonPolicy){PAIRING_NONE, {10}}), VERDICT_SLOWER);
    head = PLAIN;
    head.cold_ms += 2000;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_near(added(METRIC_FIRST_REQUEST_MS), 2000, 100);
    head = PLAIN;
    head.load_ms += 300;
    head.cold_ms += 300;
    assert_int_equal(compare(PLAIN, head), VERDICT_SAME);
}

TEST(output_that_only_head_breaks_is_broken) {
    static const char *const TEXTS[][2] = {{"!", "one token over and over"},
                                           {"", "are empty"},
                                           {" ", "are empty"},
                                           {"\xEF\xBF\xBD", "not valid text"},
                                           {"\xFF", "not valid text"}};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        Script head = PLAIN;
        head.text = TEXTS[i][0];
        assert_int_equal(compare(PLAIN, head), VERDICT_BROKEN);
        assert_headline(TEXTS[i][1]);
        assert_true(sim_left_unchecked("pp8, since head is broken"));
        assert_int_equal(compare(head, head), VERDICT_SAME);
        assert_int_equal(compare(head, PLAIN), VERDICT_SAME);
    }
    Script base = PLAIN, head = PLAIN;
    head.stops_after = 1;
    assert_int_equal(compare(base, head), VERDICT_BROKEN);
    assert_headline("stop far earlier");
    base.text = head.text = " tok";
    for (head.stops_after = 1; head.stops_after <= 2; head.stops_after++)
        assert_int_equal(compare(base, head), VERDICT_BROKEN);
    base = head = PLAIN;
    head.text = "!";
    head.text_share = 0.1;
    assert_int_equal(compare(base, head), VERDICT_BROKEN);
    base.text = " la";
    assert_int_equal(compare(base, head), VERDICT_SAME);
}

TEST(a_gated_figure_that_only_head_lacks_is_broken) {
    Script buffering = PLAIN;
    buffering.buffers = true;
    buffering.token_ms /= 100;
    Script base = PLAIN;
    base.text = buffering.text = "word after word ";
    assert_int_equal(compare(base, buffering), VERDICT_BROKEN);
    assert_int_equal(sim_row(METRIC_GEN_TPS)->verdict, VERDICT_BROKEN);
    assert_headline("base gives a figure for generation in pp16+tg4, and head does not");
    assert_int_equal(compare(buffering, buffering), VERDICT_SAME);
}

TEST(the_same_text_is_the_same_work_however_it_is_counted) {
    Script finer = PLAIN;
    finer.tokens_per_word = 2;
    assert_int_equal(compare(PLAIN, finer), VERDICT_SLOWER);
    assert_near(sim_row(METRIC_GEN_TPS)->slowdown.pct, 100, 3);
    assert_true(sim_found("tokens-recounted"));
    finer.token_ms /= 2;
    sim_prepare("pp16+tg4", (Script[]){PLAIN, finer}, 2);
    assert_int_equal(finish((ComparisonPolicy){PAIRING_NONE, USUAL}), VERDICT_SAME);
    Script padded = PLAIN;
    padded.reads_at_most = 32;
    padded.prompt_ms *= 2;
    assert_int_equal(compare(PLAIN, padded), VERDICT_SLOWER);
    assert_true(sim_row(METRIC_TTFT_MS)->gated);
}

TEST(a_large_doubt_gets_up_to_three_budgets_and_a_small_one_does_not) {
    Script noisy = {100, 200, 20, .request_noise = 1};
    const Method *method = NULL;
    size_t large_doubts = 0;
    for (int comparison = 0; comparison < 20; comparison++) {
        method = &sim_prepare("pp8", (Script[]){noisy, noisy}, 2)->method;
        finish((ComparisonPolicy){PAIRING_ALTERNATING, {20}});
        large_doubts += row_could_be_large(sim_row(METRIC_TTFT_MS)) && method->spent_s > 50;
        assert_true(method->spent_s < 70);
    }
    assert_true(large_doubts > 10);
    noisy.request_noise = 0.15;
    size_t small_doubts = 0;
    for (int comparison = 0; comparison < 20; comparison++) {
        method = &sim_prepare("pp8", (Script[]){noisy, noisy}, 2)->method;
        small_doubts += finish((ComparisonPolicy){PAIRING_ALTERNATING, {10}}) == VERDICT_UNSURE;
        assert_true(!row_could_be_large(sim_row(METRIC_TTFT_MS)) || method->overtime);
        assert_true(method->spent_s <= (method->overtime ? 31 : 11));
    }
    assert_true(small_doubts > 10);
}

TEST(the_headline_cites_the_row_that_leaves_most_open_and_advises_a_larger_budget) {
    Script noisy = {100, 200, 20, .request_noise = 0.15};
    for (int comparison = 0; comparison < 50; comparison++) {
        const Measurement *cases = sim_prepare("pp8,pp9,pp10", (Script[]){noisy, noisy}, 2), *worst = cases;
        if (finish((ComparisonPolicy){PAIRING_ALTERNATING, {10}}) != VERDICT_UNSURE)
            continue;
        for (size_t i = 1; i < 3; i++)
            if (measurement_row(&cases[i], METRIC_TTFT_MS)->slowdown.high >
                measurement_row(worst, METRIC_TTFT_MS)->slowdown.high)
                worst = &cases[i];
        char *sentence = verdict_sentence(&sim.run),
             *cited = xprintf("in %s may or may not", worst->spec.name);
        const char *advice = strstr(sentence, "--budget ");
        double seconds = INFINITY;
        assert_contains(sentence, cited);
        assert_null(strstr(sentence, "raise the threshold"));
        if (advice) {
            char *end = NULL;
            seconds = strtod(advice + strlen("--budget "), &end);
            seconds *= *end == 's' ? 1 : 60;
        }
        assert_true(seconds > 10);
        free(cited);
        free(sentence);
    }
}

TEST(a_slow_engine_passes_and_says_what_the_time_could_not_check) {
    Script slow = {100, 1500, 200, .request_noise = 0.003};
    assert_int_equal(compare(slow, slow), VERDICT_SAME);
    assert_true(sim_left_unchecked(
        "stalls before the first token, stalls between tokens, total time, ageing, leaks, since too few"));
    assert_true(sim.run.measurements[ENDURANCE].method.spent_s <= 1.1 * USUAL.seconds);
    assert_headline("The time allowed could not check everything");
    slow.load_ms = 60000;
    prepare(slow, slow);
    finish((ComparisonPolicy){PAIRING_NONE, {30}});
    assert_true(
        sim_left_unchecked("load time, the first request, since the budget has room for only one start"));
}

TEST(a_slow_engine_gets_the_overtime_that_shows_its_ageing) {
    Script base = {100, 170, 40, .request_noise = 0.01}, head = base;
    head.ages_after = 100;
    head.ageing = 1;
    assert_int_equal(compare(base, head), VERDICT_SLOWER);
    assert_int_equal(compare(base, base), VERDICT_SAME);
    assert_true(sim_row(METRIC_AGE_RATIO)->gated && sim.run.measurements[ENDURANCE].method.spent_s < 150);
}

TEST(a_slower_case_skips_the_endurance_case_unless_the_slowdown_is_accepted) {
    Script head = PLAIN;
    head.prompt_ms *= 2;
    assert_int_equal(compare(PLAIN, head), VERDICT_SLOWER);
    assert_true(sim_left_unchecked("stalls, ageing and leaks") && !sim.run.measurements[ENDURANCE].complete);
    prepare(PLAIN, head);
    finish((ComparisonPolicy){PAIRING_NONE, USUAL, .thorough = true});
    assert_true(sim.run.measurements[ENDURANCE].complete);
}

TEST(a_soak_lasts_for_its_time_and_finds_what_shows_only_after_hours) {
    Script base = {100, 500, 100, .request_noise = 0.05}, head = base;
    head.ages_after = 3000;
    head.ageing = 0.3;
    sim_prepare("pp8+tg4:soak", (Script[]){base, head}, 2)->spec.time_s = 4 * 3600;
    sim_guard();
    assert_int_equal(finish((ComparisonPolicy){PAIRING_NONE, USUAL}), VERDICT_SLOWER);
    assert_near(sim_row(METRIC_AGE_RATIO)->slowdown.pct, 30, 2);
    assert_near(ns_to_s(sim.now_ns), 4 * 3600, 5);
    assert_int_equal(sim.sides[HEAD].starts, 1);
    assert_near(plan_soak_pause_s(50000, 10, 100), 90, 1e-9);
}

TEST(a_side_that_gets_less_of_the_gpu_beside_the_other_makes_them_take_turns) {
    Script greedy = PLAIN, modest = PLAIN;
    greedy.layers = modest.layers = 33;
    greedy.layers_beside = 20;
    /* If only one side is affected, the shortfall shows only when that side starts second. The first order is
     * drawn at random. */
    for (int comparison = 0; comparison < 12; comparison++) {
        const Method *method =
            &sim_prepare(
                 "pp16+tg4",
                 (Script[]){comparison % 3 == 1 ? modest : greedy, comparison % 3 == 2 ? modest : greedy}, 2)
                 ->method;
        assert_int_equal(finish((ComparisonPolicy){PAIRING_NONE, USUAL}), VERDICT_SAME);
        assert_int_equal(method->pairing, PAIRING_RESTARTING);
        assert_contains(method->reason, "gets 20 layers on the GPU, against 33 alone");
        assert_near(sim_row(METRIC_TTFT_MS)->slowdown.pct, 0, 3);
    }
    Script smaller = modest;
    smaller.layers = 20;
    const Method *method = &sim_prepare("pp16+tg4", (Script[]){modest, smaller}, 2)->method;
    finish((ComparisonPolicy){PAIRING_NONE, USUAL});
    assert_int_not_equal(method->pairing, PAIRING_RESTARTING);
    sim_prepare("pp16+tg4", (Script[]){greedy, greedy}, 2);
    finish((ComparisonPolicy){PAIRING_ALTERNATING, {10}});
    assert_true(sim_found("gpu-shared"));
}

TEST(a_small_wait_keeps_slicing_and_lengthens_the_interval) {
    Script base = {100, 200, 20}, head = base;
    head.first_wait_ms = 3;
    const Method *method = &sim_prepare("pp16+tg4", (Script[]){head, head}, 2)->method;
    assert_int_equal(finish((ComparisonPolicy){PAIRING_NONE, USUAL}), VERDICT_SAME);
    assert_int_equal(method->pairing, PAIRING_SLICED);
    head.first_wait_ms = 5;
    method = &sim_prepare("pp16+tg4", (Script[]){base, head}, 2)->method;
    finish((ComparisonPolicy){PAIRING_NONE, USUAL});
    assert_int_equal(method->pairing, PAIRING_SLICED);
    assert_true(sim_row(METRIC_TTFT_MS)->slowdown.high >= 100 * 5.0 / 200);
}

RUN_TESTS(T(a_slow_engine_gets_the_overtime_that_shows_its_ageing),
          T(an_unchanged_target_passes_after_one_start_has_served_every_request),
          T(a_rare_freeze_is_slower_and_is_placed_before_or_within_the_stream),
          T(stalls_that_both_sides_have_are_no_regression),
          T(slowing_with_age_is_found_under_every_pairing_and_is_no_stall),
          T(a_base_that_warms_up_slowly_does_not_count_against_head),
          T(a_later_start_or_a_longer_first_request_is_slower_past_its_floor),
          T(output_that_only_head_breaks_is_broken), T(a_gated_figure_that_only_head_lacks_is_broken),
          T(the_same_text_is_the_same_work_however_it_is_counted),
          T(a_large_doubt_gets_up_to_three_budgets_and_a_small_one_does_not),
          T(the_headline_cites_the_row_that_leaves_most_open_and_advises_a_larger_budget),
          T(a_slow_engine_passes_and_says_what_the_time_could_not_check),
          T(a_slower_case_skips_the_endurance_case_unless_the_slowdown_is_accepted),
          T(a_soak_lasts_for_its_time_and_finds_what_shows_only_after_hours),
          T(a_side_that_gets_less_of_the_gpu_beside_the_other_makes_them_take_turns),
          T(a_small_wait_keeps_slicing_and_lengthens_the_interval))
