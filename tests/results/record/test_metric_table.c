/* What every row of METRICS must have, so that a new metric cannot be left half done. */
#include "results/record/metric.h"
#include "tests/support/support.h"

TEST(every_metric_has_a_complete_row_under_a_name_of_its_own) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const MetricInfo *info = &METRICS[metric];
        assert_true(info->name && info->unit && info->title && info->plain_name && info->cost_unit);
        Metric found;
        assert_ok(metric_parse(info->name, &found, &err));
        assert_int_equal(found, metric);
        bool has_own_statistics = info->scope == SCOPE_ENDURANCE || info->scope == SCOPE_REPLIES;
        assert_int_equal(!!info->of_request + !!info->counts + !!info->of_sample, !has_own_statistics);
        assert_int_equal(info->of_request != NULL, info->scope == SCOPE_REQUEST);
        assert_true(info->scope != SCOPE_ROUND || metric_has(metric, NEEDS_LOAD));
        assert_false(info->of_sample && metric_has(metric, POOLS_ROUNDS));
    }
}

TEST(the_manual_defines_every_metric) {
    Buf manual = {0};
    const char *pages[] = {"docs/measuring.md", "docs/suites.md", "docs/gpu.md", "docs/workloads.md"};
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        char *path = path_join(TOKPACE_SOURCE, pages[i]);
        Buf page = {0};
        assert_ok(file_read(path, 1 << 20, &page, &err));
        buf_puts(&manual, page.data);
        buf_release(&page);
        free(path);
    }
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        char *quoted = xprintf("`%s`", METRICS[metric].name);
        if (!strstr(manual.data, quoted))
            fail_msg("define %s in docs/measuring.md", quoted);
        free(quoted);
    }
    buf_release(&manual);
}

RUN_TESTS(T(every_metric_has_a_complete_row_under_a_name_of_its_own), T(the_manual_defines_every_metric))
