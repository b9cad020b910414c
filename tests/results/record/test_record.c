#include "results/record/run.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

static Case named(const char *name) {
    Case spec = {0};
    assert_ok(case_set_name(&spec, name, &err));
    return spec;
}

TEST(case_names_follow_llama_bench) {
    const struct {
        const char *text, *name;
        size_t prompt, tokens, depth;
    } cases[] = {{"pp512", "pp512", 512, 1, 0},
                 {"tg128", "tg128", 1, 128, 0},
                 {"PP256+TG64", "pp256+tg64", 256, 64, 0},
                 {"tg64 @ d4096", "tg64@d4096", 1, 64, 4096},
                 {"pp8+tg2@d16:top-p", "pp8+tg2@d16:top-p", 8, 2, 16}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Case spec = named(cases[i].text);
        assert_string_equal(spec.name, cases[i].name);
        assert_true(spec.prompt_tokens == cases[i].prompt && spec.tokens == cases[i].tokens &&
                    spec.depth == cases[i].depth);
    }
    const char *wrong[] = {"",
                           "pp",
                           "pp-1",
                           "pp0",
                           "tg4+pp4",
                           "pp4+",
                           "@d4",
                           "pp4@d",
                           "pp4:",
                           "pp4x",
                           "pp99999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refused(case_set_name(&(Case){0}, wrong[i], &err), "case");
}

static double value(const Sample *sample, const char *name, Metric metric) {
    Case spec = named(name);
    return sample_metric(sample, &spec, metric).value;
}

TEST(the_whole_first_arrival_is_left_out_of_the_generation_rate) {
    Sample sample = {.prompt_tokens = 50};
    sample_add_arrival(&sample, 100 * NS_PER_MS, 1);
    sample_add_arrival(&sample, 100 * NS_PER_MS, 2);
    sample_add_arrival(&sample, 130 * NS_PER_MS, 3);
    sample_add_arrival(&sample, 200 * NS_PER_MS, 1);
    assert_near(value(&sample, "pp64+tg7", METRIC_TTFT_MS), 100, 1e-9);
    assert_near(value(&sample, "pp64+tg7", METRIC_PROMPT_TPS), 500, 1e-9);
    assert_near(value(&sample, "pp64+tg7", METRIC_GEN_TPS), 40, 1e-9);
    assert_near(value(&sample, "pp64+tg7", METRIC_E2E_MS), 200, 1e-9);
    assert_near(value(&sample, "pp64+tg7", METRIC_ITL_P50_MS), 10, 1e-9);
    assert_near(value(&sample, "pp64+tg7", METRIC_ITL_P99_MS), 70, 1e-9);
    assert_true(isnan(value(&sample, "tg7", METRIC_PROMPT_TPS)));
    assert_true(isnan(value(&sample, "tg7", METRIC_RSS_MB)));
    sample_release(&sample);
}

TEST(a_burst_has_no_generation_rate_even_over_several_reads) {
    Sample sample = {0};
    Case spec = named("tg64");
    sample_add_arrival(&sample, 500 * NS_PER_MS, 10);
    assert_contains(sample_metric(&sample, &spec, METRIC_GEN_TPS).absent, "burst");
    sample_add_arrival(&sample, 501 * NS_PER_MS, 54);
    assert_contains(sample_metric(&sample, &spec, METRIC_GEN_TPS).absent, "burst");
    assert_near(value(&sample, "tg64", METRIC_TTFT_MS), 500, 1e-9);
    sample_release(&sample);
}

TEST(a_verdict_needs_both_evidence_and_size) {
    assert_int_equal(verdict_of((Slowdown){5, 1, 9}, 3), VERDICT_SLOWER);
    assert_int_equal(verdict_of((Slowdown){5, -1, 11}, 3), VERDICT_UNSURE);
    assert_int_equal(verdict_of((Slowdown){2, 1, 2.9}, 3), VERDICT_SAME);
    assert_int_equal(verdict_of((Slowdown){2, 1, 4}, 3), VERDICT_UNSURE);
    assert_int_equal(verdict_of((Slowdown){-5, -9, -1}, 3), VERDICT_FASTER);
    assert_int_equal(verdict_of((Slowdown){-5, -11, 1}, 3), VERDICT_SAME);
    assert_int_equal(verdict_of((Slowdown){NAN, -100, INFINITY}, 3), VERDICT_UNSURE);
}

TEST(the_overall_verdict_is_the_worst_gated_one) {
    Measurement cases[2] = {
        {.complete = true,
         .row_count = 2,
         .rows = {{.gated = true, .verdict = VERDICT_FASTER}, {.verdict = VERDICT_SLOWER}}},
        {.complete = true, .row_count = 1, .rows = {{.gated = true, .verdict = VERDICT_SAME}}}};
    Run run = {.measurements = cases, .measurement_count = 2};
    assert_int_equal(run_verdict(&run), VERDICT_FASTER);
    cases[1].rows[0].verdict = VERDICT_UNSURE;
    assert_int_equal(run_verdict(&run), VERDICT_UNSURE);
    cases[0].rows[1].gated = true;
    assert_int_equal(run_verdict(&run), VERDICT_SLOWER);
}

RUN_TESTS(T(case_names_follow_llama_bench), T(the_whole_first_arrival_is_left_out_of_the_generation_rate),
          T(a_burst_has_no_generation_rate_even_over_several_reads),
          T(a_verdict_needs_both_evidence_and_size), T(the_overall_verdict_is_the_worst_gated_one))
