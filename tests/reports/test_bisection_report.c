/* The report of a bisection that gave up. */
#include <math.h>
#include <string.h>

#include "reports/commands/bisection.h"
#include "tests/support/support.h"

static BisectStep step_of(Verdict verdict, double pct, double needed_s) {
    return (BisectStep){.verdict = verdict,
                        .case_name = "tg8",
                        .metric = METRIC_GEN_TPS,
                        .slowdown = {pct, pct - 5, pct + 5},
                        .needed_s = needed_s};
}

static void assert_advises(double needed_s, const char *advice) {
    BisectRow row = {step_of(VERDICT_SLOWER, 12, 0), {100, 89}, true};
    TakenStep taken[] = {{"v1", "v9", SIZE_MAX, .step = row.step},
                         {"v1", "v5", 0, .is_probe = true, .step = step_of(VERDICT_UNSURE, 6, 9000)},
                         {"v4", "v5", 0, .step = step_of(VERDICT_UNSURE, 4, needed_s)}};
    Culprit culprit = {CULPRIT_UNSETTLED,
                       "v9",
                       "v1",
                       .effects = &(CulpritEffect){0, row.step.slowdown},
                       .effect_count = 1,
                       .probability = NAN,
                       .reproduce = "tokpace compare v1 v9"};
    Bisection bisection = {
        "v1",           "v9",       .whole = row.step,    .rows = &row,      .row_count = 1,
        .taken = taken, .steps = 3, .culprits = &culprit, .culprit_count = 1};
    Buf out = {0};
    report_bisection(report_format("md", &err), &bisection, &out);
    assert_non_null(strstr(buf_text(&out), "| v4 | v5 | tg8 |"));
    assert_non_null(strstr(buf_text(&out), advice));
    buf_release(&out);
}

TEST(it_shows_its_steps_and_the_budget_that_its_suspects_lacked) {
    assert_advises(290, "--budget 5m should do");
}

TEST(it_advises_no_budget_if_none_would_do) {
    assert_advises(INFINITY, "quieter machine");
}

RUN_TESTS(T(it_shows_its_steps_and_the_budget_that_its_suspects_lacked),
          T(it_advises_no_budget_if_none_would_do))
