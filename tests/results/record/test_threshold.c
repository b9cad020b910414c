#include "results/record/threshold.h"
#include "tests/support/support.h"

static Thresholds thresholds;

static bool read_lines(const char *lines) {
    Ini ini;
    char *text = xprintf("[suite]\n%s\n", lines);
    bool ok = ini_parse(&ini, "s.ini", text, &err) &&
              thresholds_from_section(&thresholds, &ini, ini.sections, &err);
    ini_release(&ini);
    free(text);
    return ok;
}

TEST(a_metrics_own_threshold_wins_in_any_order_and_spelling) {
    const char *texts[] = {"threshold = 5, ttft_ms=10", "threshold = TTFT-MS 10%, 5%",
                           "threshold = ttft_ms: 10\nThreshold = 5"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_ok(read_lines(texts[i]));
        assert_near(thresholds_pct(&thresholds, METRIC_TTFT_MS, 100), 10, 0);
        assert_near(thresholds_pct(&thresholds, METRIC_GEN_TPS, 100), 5, 0);
    }
}

TEST(a_floor_raises_the_threshold_of_a_small_cost_and_spares_each_tokens_time) {
    assert_ok(read_lines("floor = 2ms, 50 MB, itl_p99_ms=0.001s"));
    assert_near(thresholds_pct(&thresholds, METRIC_TTFT_MS, 10), 20, 1e-9);
    assert_near(thresholds_pct(&thresholds, METRIC_TTFT_MS, 1000), 3, 0);
    assert_near(thresholds_pct(&thresholds, METRIC_GEN_TPS, 10), 3, 0);
    assert_near(thresholds_pct(&thresholds, METRIC_ITL_P99_MS, 10), 10, 1e-9);
    assert_near(thresholds_pct(&thresholds, METRIC_RSS_MB, 200), 25, 1e-9);
}

TEST(a_later_layer_replaces_what_it_names_and_a_bare_value_names_all) {
    assert_ok(read_lines("threshold = 5, ttft_ms=10\nfloor = ttft_ms=30ms, gen_tps=1ms"));
    Thresholds under = thresholds;
    assert_ok(read_lines("threshold = gen_tps=1\nfloor = 0"));
    Thresholds some = thresholds_overlay(under, &thresholds);
    assert_near(thresholds_pct(&some, METRIC_TTFT_MS, 100), 10, 0);
    assert_near(thresholds_pct(&some, METRIC_GEN_TPS, 50), 2, 1e-9);
    assert_ok(read_lines("threshold = 7"));
    Thresholds all = thresholds_overlay(under, &thresholds);
    assert_near(thresholds_pct(&all, METRIC_TTFT_MS, 1e6), 7, 0);
}

TEST(what_could_be_misread_is_refused_with_its_line) {
    const char *cases[][2] = {{"threshold = 2,5", "s.ini:2: threshold: two values"},
                              {"threshold = 3\nthreshold = 4", "s.ini:3"},
                              {"threshold = 2ms", "is a floor"},
                              {"threshold = ttft=5", "unknown metric 'ttft'"},
                              {"threshold = cpu_util_pct=5", "cannot be compared"},
                              {"threshold = -1", "outside the range"},
                              {"threshold =", "empty"},
                              {"threshold = ,5", "comma"},
                              {"threshold = 5 # five", "a line of its own"},
                              {"floor = 2", "with its unit"},
                              {"floor = 0,5ms", "two values"},
                              {"floor = -2ms", "with its unit"},
                              {"floor = rss_mb=2ms", "20MB"},
                              {"floor = ttft_ms=2MB", "2ms"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(read_lines(cases[i][0]), cases[i][1]);
}

RUN_TESTS(T(a_metrics_own_threshold_wins_in_any_order_and_spelling),
          T(a_floor_raises_the_threshold_of_a_small_cost_and_spares_each_tokens_time),
          T(a_later_layer_replaces_what_it_names_and_a_bare_value_names_all),
          T(what_could_be_misread_is_refused_with_its_line))
