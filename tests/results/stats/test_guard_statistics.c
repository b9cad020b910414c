/* The statistics behind the guards, on made-up samples. */
#include "results/stats/basic/sign_test.h"
#include "results/stats/compare/divergence.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/summary.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

TEST(the_sign_test_keeps_its_alpha_however_often_it_is_analysed) {
    enum { SEQUENCES = 4000, PAIRS = 300 };
    Rng rng = {1};
    size_t alarms = 0;
    for (size_t sequence = 0; sequence < SEQUENCES; sequence++) {
        size_t counts[2] = {0};
        while (counts[0] + counts[1] < PAIRS && sign_test_evidence(counts[0], counts[1]) < 20)
            counts[rng_below(&rng, 2)]++;
        alarms += sign_test_evidence(counts[0], counts[1]) >= 20;
    }
    assert_in_range(alarms, SEQUENCES / 100, SEQUENCES / 20);
    assert_true(sign_test_evidence(13, 0) > 1000);
}

static double divergence(const char *base, const char *head) {
    cJSON *a = cJSON_Parse(base), *b = cJSON_Parse(head);
    double value = divergence_of(a, b);
    cJSON_Delete(a);
    cJSON_Delete(b);
    return value;
}

#define HALF "-0.6931471805599453"
#define QUARTER "-1.3862943611198906"
#define EVEN "[\"a\",{\"a\":" HALF ",\"b\":" QUARTER "}]"
#define SWAPPED "[\"b\",{\"b\":" HALF ",\"a\":" QUARTER "}]"

TEST(the_divergence_is_that_of_the_listed_tokens_and_the_rest_up_to_the_first_other_token) {
    assert_near(divergence("[" EVEN "]", "[" EVEN "]"), 0, 1e-12);
    double swapped = 0.5 * log(2) + 0.25 * log(0.5);
    assert_near(divergence("[" EVEN "]", "[" SWAPPED "]"), swapped, 1e-9);
    assert_near(divergence("[" EVEN "," EVEN "," EVEN "]", "[" EVEN "," SWAPPED "," SWAPPED "]"), swapped / 2,
                1e-9);
    /* Base gives one token 0.9, but head does not list it, and leaves only 0.1 for all unlisted tokens. */
    assert_near(
        divergence("[[\"a\",{\"a\":-0.10536051565782628}]]", "[[\"z\",{\"z\":-0.10536051565782628}]]"),
        0.8 * log(9), 1e-9);
    assert_true(isnan(divergence("[" EVEN "]", "[]")));
}

typedef double MemoryMb(size_t request);

static double flat(__attribute__((unused)) size_t request) {
    return 500;
}

static double leaking(size_t request) {
    return 500 + 0.3 * (double)request;
}

static double stepping(size_t request) {
    return request < 200 ? 500 : 700;
}

static double filling(size_t request) {
    return 500 + (double)MIN(request, 150);
}

static double collected(size_t request) {
    return 500 + 10 * (double)(request % 17);
}

static double leaking_and_collected(size_t request) {
    return leaking(request) + collected(request) - 500;
}

/* Gives the verdict on growth, and its size in `*added_mb`. */
static Verdict judge_growth(MemoryMb *base, MemoryMb *head, double *added_mb) {
    Run run = {0};
    Measurement *measurement = PUSH(run.measurements, run.measurement_count);
    *measurement = (Measurement){.result_count = 2, .method = {PAIRING_ALTERNATING, .one_start = true}};
    assert_ok(case_set_name(&measurement->spec, USUAL_ENDURANCE_CASE, &err));
    case_add_guards(&measurement->spec, METRIC_BIT(METRIC_RSS_GROWTH_MB));
    for (size_t side = BASE; side <= HEAD; side++)
        for (size_t i = 0; i < 600; i++) {
            Sample *sample =
                PUSH(measurement->results[side].samples, measurement->results[side].sample_count);
            sample_add_arrival(sample, NS_PER_MS, 8);
            sample->private_bytes = (int64_t)(1e6 * (side == BASE ? base : head)(i));
        }
    verdicts_compute(measurement, 1);
    MetricComparison row = *measurement_row(measurement, METRIC_RSS_GROWTH_MB);
    *added_mb = row.base_cost * row.slowdown.pct / 100;
    run_release(&run);
    return row.verdict;
}

TEST(only_memory_that_keeps_growing_beyond_the_bases_is_a_leak) {
    double added_mb = 0;
    assert_int_equal(judge_growth(flat, leaking, &added_mb), VERDICT_SLOWER);
    /* The growth is measured over 12 of the 14 stretches of requests. */
    assert_near(added_mb, 0.3 * 600 * 12 / 14, 4);
    assert_int_equal(judge_growth(collected, leaking_and_collected, &added_mb), VERDICT_SLOWER);
    assert_int_equal(judge_growth(leaking, leaking, &added_mb), VERDICT_SAME);
    assert_int_equal(judge_growth(leaking, flat, &added_mb), VERDICT_SAME);
    assert_int_equal(judge_growth(flat, stepping, &added_mb), VERDICT_SAME);
    assert_int_equal(judge_growth(flat, collected, &added_mb), VERDICT_SAME);
    assert_int_not_equal(judge_growth(flat, filling, &added_mb), VERDICT_SLOWER);
}

TEST(a_freeze_that_a_burst_makes_up_for_is_still_the_longest_gap) {
    Case spec = {0};
    Sample sample = {0};
    assert_ok(case_set_name(&spec, "tg12", &err));
    sample_add_arrival(&sample, 10 * NS_PER_MS, 1);
    sample_add_arrival(&sample, 20 * NS_PER_MS, 1);
    sample_add_arrival(&sample, 120 * NS_PER_MS, 10);
    assert_near(sample_metric(&sample, &spec, METRIC_ITL_P99_MS).value, 100, 1e-9);
    assert_near(sample_metric(&sample, &spec, METRIC_ITL_P50_MS).value, 10, 1e-9);
    sample_release(&sample);
}

static Estimate load_figure(const double *loads_ms, size_t starts) {
    Run run = {0};
    Measurement *measurement = PUSH(run.measurements, run.measurement_count);
    measurement->result_count = 1;
    assert_ok(case_set_name(&measurement->spec, "pp8", &err));
    for (size_t i = 0; i < 2 * starts; i++) {
        Sample *sample = PUSH(measurement->results->samples, measurement->results->sample_count);
        *sample = (Sample){.start = i / 2, .load_ns = (int64_t)(1e6 * loads_ms[i / 2])};
        sample_add_arrival(sample, NS_PER_MS, 1);
    }
    summary_figures(measurement);
    Estimate figure = measurement->results->figures[METRIC_LOAD_MS];
    run_release(&run);
    return figure;
}

TEST(a_load_time_leaves_out_the_cold_start_and_its_interval_stays_within_what_was_seen) {
    const double loads_ms[] = {330, 94, 90, 92, 96, 91, 99};
    Estimate few = load_figure(loads_ms, 3), many = load_figure(loads_ms, 7);
    assert_true(few.value == 92 && isnan(few.low) && isnan(few.high));
    assert_true(many.value == 93 && many.low == 90 && many.high == 99);
    assert_near(load_figure(loads_ms, 1).value, 330, 1e-9);
}

static TextFault fault_of(const char *text, size_t tokens) {
    ReplyText reply = {0};
    reply_text_add(&reply, text);
    reply_text_close(&reply, tokens);
    reply_text_release(&reply);
    return reply.fault;
}

TEST(a_text_is_faulty_only_if_it_is_empty_invalid_or_one_token_repeated) {
    assert_int_equal(fault_of(" \n", 2), TEXT_EMPTY);
    assert_int_equal(fault_of("!!!!", 4), TEXT_REPEATED);
    assert_int_equal(fault_of("The<unk><unk><unk><unk><unk><unk><unk>", 8), TEXT_REPEATED);
    assert_int_equal(fault_of("a\x01z", 3), TEXT_INVALID);
    assert_int_equal(fault_of("\xEF\xBF\xBD end", 2), TEXT_INVALID);
    assert_int_equal(fault_of("...", 3), TEXT_SOUND);
    assert_int_equal(fault_of("no, no, and no again", 7), TEXT_SOUND);
    assert_int_equal(fault_of("日本語のテキスト\xEF\xBF\xBD", 9), TEXT_SOUND);
}

RUN_TESTS(T(the_sign_test_keeps_its_alpha_however_often_it_is_analysed),
          T(the_divergence_is_that_of_the_listed_tokens_and_the_rest_up_to_the_first_other_token),
          T(only_memory_that_keeps_growing_beyond_the_bases_is_a_leak),
          T(a_freeze_that_a_burst_makes_up_for_is_still_the_longest_gap),
          T(a_load_time_leaves_out_the_cold_start_and_its_interval_stays_within_what_was_seen),
          T(a_text_is_faulty_only_if_it_is_empty_invalid_or_one_token_repeated))
