#include "results/stats/compare/verdicts.h"
#include "suites/config/suite.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

static Suite suite;

static bool load(const char *name) {
    suite_release(&suite);
    return suite_load(&suite, name, NULL, &err);
}

static bool load_text(const char *text) {
    assert_ok(file_write(scratch("mine.ini"), text, &err));
    return load(scratch("mine.ini"));
}

TEST(the_built_in_suites_load) {
    const char *names[] = {"quick", "gate", "standard", "depth", "sampling", "short", "serving"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(load(names[i]));
        assert_true(suite.case_count >= 2 && *suite.description);
    }
    assert_refused(load("quik"), "did you mean 'quick'?");
}

TEST(the_gate_is_small_and_covers_sampling_and_a_short_prompt) {
    assert_ok(load("gate"));
    MetricSet gated = 0;
    size_t full_cases = 0;
    bool samples_all = false, short_prompt = false;
    for (const Case *spec = suite.cases; spec < suite.cases + suite.case_count; spec++) {
        if (spec->is_guard)
            continue;
        full_cases++;
        gated |= spec->gate;
        samples_all |= spec->sampling.temperature > 0 && !spec->sampling.top_k &&
                       (spec->gate & METRIC_BIT(METRIC_GEN_TPS));
        short_prompt |=
            spec->has_prompt && spec->prompt_tokens <= 8 && (spec->gate & METRIC_BIT(METRIC_TTFT_MS));
    }
    assert_true(full_cases <= 3 && __builtin_popcountll(gated) <= 2 && samples_all && short_prompt);
}

TEST(cases_inherit_from_the_suite_wherever_it_stands) {
    assert_ok(load_text("[case tg8]\ntop_k = 4\nmax_samples = 2\n[case pp4]\n[suite]\ntemperature = "
                        "0.5\ngate = e2e_ms rss_mb"));
    assert_true(suite.cases[0].sampling.top_k == 4 && suite.cases[1].sampling.top_k == 0);
    assert_true(suite.cases[0].min_samples == 2 && suite.cases[1].min_samples == 6);
    assert_near(suite.cases[0].sampling.temperature, 0.5, 0);
    assert_int_equal(verdicts_gated_rows(&suite.cases[1]), 2);

    assert_ok(suite_select(&suite, &(Strings){(char *[]){"pp99", "TG8", "tg8", "tg64:top-p"}, 4}, &err));
    assert_int_equal(suite.case_count, 3);
    assert_near(suite.cases[0].sampling.temperature, 0.5, 0);
    assert_int_equal(suite.cases[1].sampling.top_k, 4);
    assert_near(suite.cases[2].sampling.top_p, 0.95, 0);
    assert_refused(suite_select(&suite, &(Strings){(char *[]){"tg64:topp"}, 1}, &err),
                   "unknown labelled case");
}

TEST(mistakes_name_the_file_and_line) {
    const char *cases[][2] = {
        {"[case tg8]\n\ntemprature = 1", "mine.ini:3: unknown key 'temprature'; did you mean 'temperature'?"},
        {"[case tg8]\ngate = gen_tsp", "mine.ini:2: unknown metric"},
        {"[case tg8]\ngate = cpu_util_pct", "cannot be compared"},
        {"[case tg8]\nmin_samples = 3\nmax_samples = 2", "mine.ini:2: min_samples is above"},
        {"[case fast]", "mine.ini:1: 'fast' is not a case name"},
        {"[case tg8]\n[case tg 8]", "mine.ini:2: the case tg8 is listed twice"},
        {"[tg8]", "mine.ini:1: unknown section [tg8]"},
        {"[suite]", "lists no case"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(load_text(cases[i][0]), cases[i][1]);
}

TEST(prompts_open_differently_within_a_run_and_across_runs) {
    Prompts prompts;
    prompts_init(&prompts);
    setenv("TOKPACE_CACHE", scratch("cache"), 1);
    bool starts_anywhere = false;
    for (int try = 0; try < 10; try++)
        starts_anywhere |= prompts_fresh_seed(&prompts) % (int64_t)prompts.openers.count != 0;
    assert_true(starts_anywhere);
    Strings openings = {0};
    Case spec = {0};
    assert_ok(case_set_name(&spec, "tg1", &err));
    for (size_t run = 0; run < 3; run++) {
        int64_t seed = prompts_fresh_seed(&prompts);
        prompts_remember(&prompts, seed, 200);
        for (size_t number = 0; number < 200; number++) {
            Request request = case_request(&spec, &prompts, seed, number);
            char *prompt = request.messages->content;
            prompt[strcspn(prompt, "-")] = '\0';
            assert_false(strings_contain(&openings, prompt));
            strings_add(&openings, prompt);
            request_release(&request);
        }
    }
    strings_release(&openings);
    prompts_release(&prompts);
}

TEST(a_request_is_repeatable_and_has_a_word_for_each_token) {
    Prompts prompts;
    prompts_init(&prompts);
    Case spec = {0};
    assert_ok(case_set_name(&spec, "pp5000@d70", &err));
    Request first = case_request(&spec, &prompts, 7, 3), again = case_request(&spec, &prompts, 7, 3);
    assert_string_equal(first.messages->content, again.messages->content);
    assert_int_equal(first.seed, again.seed);
    Strings words = {0};
    strings_split(&words, first.messages->content, " \n");
    assert_in_range(words.count, 5000, 5005);
    strings_split(&words, first.context, " \n");
    assert_in_range(words.count, 5070, 5080);
    strings_release(&words);
    request_release(&first);
    request_release(&again);
    prompts_release(&prompts);
}

RUN_TESTS(T(the_built_in_suites_load), T(the_gate_is_small_and_covers_sampling_and_a_short_prompt),
          T(cases_inherit_from_the_suite_wherever_it_stands), T(mistakes_name_the_file_and_line),
          T(prompts_open_differently_within_a_run_and_across_runs),
          T(a_request_is_repeatable_and_has_a_word_for_each_token))
