/* The stopping rule, as "The test" and "Endurance" in docs/internals/method.md state it. */
#include "harness/measure/next_action.h"
#include "tests/support/support.h"

/* A case that has finished `count` blocks in `seconds` of a budget of 100 s. Another block takes 5 s. */
#define AFTER(count, seconds)                                                                                \
    .blocks = (count), .spent_s = (seconds), .most_blocks = 50, .budget_s = 100, .limit_s = 100, .next_s = 5
#define COUNTED .endurance = ENDURANCE_COUNTED
#define SOAK .endurance = ENDURANCE_TIMED

#define SAME .verdict = VERDICT_SAME
#define UNSURE .verdict = VERDICT_UNSURE, .has_open_row = true
#define MAYBE_LARGE UNSURE, .could_be_large = true
#define SLOWER .verdict = VERDICT_SLOWER, .give_up_s = 25
#define ANOTHER_IS_SLOWER .worst_elsewhere = VERDICT_SLOWER

TEST(the_final_analysis_comes_when_no_further_block_may_run) {
    static const struct {
        const char *story;
        CaseProgress progress;
        AnalysisKind expected;
    } ROWS[] = {
        {"a block just fits", {AFTER(10, 95)}, ANALYSIS_INTERIM},
        {"no block fits", {AFTER(10, 96)}, ANALYSIS_FINAL},
        {"no block fits, but one is owed", {AFTER(2, 500), .may_exceed_limit = true}, ANALYSIS_INTERIM},
        {"a block fits in overtime", {AFTER(10, 295), .in_overtime = true}, ANALYSIS_INTERIM},
        {"overtime is used up", {AFTER(10, 296), .in_overtime = true}, ANALYSIS_FINAL},
        {"the most pairs", {AFTER(10, 1), .has_most_pairs = true}, ANALYSIS_FINAL},
        {"the last planned analysis", {AFTER(50, 1)}, ANALYSIS_FINAL},
        {"a fixed time outlasts the plan", {AFTER(50, 1), .is_fixed = true}, ANALYSIS_INTERIM},
        {"the fixed blocks", {AFTER(5, 1), .is_fixed = true, .fixed_blocks = 5}, ANALYSIS_FINAL},
        {"a long case skips analyses", {AFTER(33, 1)}, ANALYSIS_NONE},
        {"but never the final one", {AFTER(33, 99)}, ANALYSIS_FINAL},
        {"endurance goes past its requests",
         {AFTER(15, 1), COUNTED, .has_planned_requests = true},
         ANALYSIS_INTERIM},
        {"unless it is fixed",
         {AFTER(15, 1), COUNTED, .has_planned_requests = true, .is_fixed = true},
         ANALYSIS_FINAL},
        {"a soak takes its time even then",
         {AFTER(15, 1), SOAK, .has_planned_requests = true, .is_fixed = true},
         ANALYSIS_INTERIM},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        REQUIRE(analysis_due(&ROWS[i].progress) == ROWS[i].expected, "%s: got %d", ROWS[i].story,
                analysis_due(&ROWS[i].progress));
}

typedef struct {
    const char *story;
    CaseProgress progress;
    AnalysisResult result;
    NextAction expected;
} ActionRow;

static void assert_actions(const ActionRow *rows, size_t count) {
    for (const ActionRow *row = rows; row < rows + count; row++)
        REQUIRE(next_action(&row->progress, &row->result) == row->expected, "%s: got %d", row->story,
                next_action(&row->progress, &row->result));
}

TEST(a_case_goes_on_while_a_block_could_tell_more) {
    static const ActionRow ROWS[] = {
        {"decided", {AFTER(6, 30)}, {SAME}, NEXT_FINISH},
        {"undecided", {AFTER(6, 30)}, {UNSURE}, NEXT_BLOCK},
        {"not analysed", {AFTER(33, 30)}, {SAME}, NEXT_BLOCK},
        {"fixed", {AFTER(6, 30), .is_fixed = true}, {SAME}, NEXT_BLOCK},
        {"slicing is unproven", {AFTER(6, 30)}, {SAME, .slicing_is_unproven = true}, NEXT_BLOCK},
        {"broken",
         {AFTER(6, 30)},
         {.verdict = VERDICT_BROKEN, .has_open_row = true, .slicing_is_unproven = true},
         NEXT_FINISH},
        {"slower by a rough amount", {AFTER(6, 90)}, {SLOWER, .has_imprecise_row = true}, NEXT_BLOCK},
    };
    assert_actions(ROWS, COUNT_OF(ROWS));
}

TEST(a_regression_cuts_the_open_rows_short) {
    static const ActionRow ROWS[] = {
        {"own, in time", {AFTER(6, 24)}, {SLOWER, .has_open_row = true}, NEXT_BLOCK},
        {"own, too late", {AFTER(6, 25)}, {SLOWER, .has_open_row = true}, NEXT_FINISH},
        {"another's, within a twentieth", {AFTER(6, 4)}, {UNSURE, ANOTHER_IS_SLOWER}, NEXT_BLOCK},
        {"another's, past a twentieth", {AFTER(6, 5)}, {UNSURE, ANOTHER_IS_SLOWER}, NEXT_FINISH},
        {"another's, before the first interval", {AFTER(3, 50)}, {UNSURE, ANOTHER_IS_SLOWER}, NEXT_BLOCK},
        {"another's, with a rough amount",
         {AFTER(6, 5)},
         {SLOWER, .has_imprecise_row = true, ANOTHER_IS_SLOWER},
         NEXT_FINISH},
        {"thorough, within a quarter",
         {AFTER(6, 24), .thorough = true},
         {UNSURE, ANOTHER_IS_SLOWER},
         NEXT_BLOCK},
        {"thorough, past a quarter",
         {AFTER(6, 25), .thorough = true},
         {UNSURE, ANOTHER_IS_SLOWER},
         NEXT_FINISH},
    };
    assert_actions(ROWS, COUNT_OF(ROWS));
    assert_near(give_up_after_slowdown_s(&(CaseProgress){AFTER(3, 10)}), 20, 0);
    assert_near(give_up_after_slowdown_s(&(CaseProgress){AFTER(3, 20)}), 25, 0);
}

TEST(overtime_is_only_for_a_large_slowdown_that_could_change_the_verdict) {
    static const ActionRow ROWS[] = {
        {"could be large", {AFTER(10, 99)}, {MAYBE_LARGE}, NEXT_OVERTIME},
        {"could only be small", {AFTER(10, 99)}, {UNSURE}, NEXT_FINISH},
        {"already slower", {AFTER(10, 99)}, {SLOWER, .could_be_large = true}, NEXT_FINISH},
        {"another is slower", {AFTER(10, 99)}, {MAYBE_LARGE, ANOTHER_IS_SLOWER}, NEXT_FINISH},
        {"no block would fit", {AFTER(10, 296)}, {MAYBE_LARGE}, NEXT_FINISH},
        {"fixed", {AFTER(10, 99), .is_fixed = true}, {MAYBE_LARGE}, NEXT_FINISH},
        {"a soak", {AFTER(10, 99), SOAK}, {MAYBE_LARGE}, NEXT_FINISH},
        {"the most pairs", {AFTER(10, 99), .has_most_pairs = true}, {MAYBE_LARGE}, NEXT_FINISH},
        {"still could be large", {AFTER(20, 150), .in_overtime = true}, {MAYBE_LARGE}, NEXT_BLOCK},
        {"no longer could be", {AFTER(20, 150), .in_overtime = true}, {UNSURE}, NEXT_FINISH},
        {"no second overtime", {AFTER(50, 150), .in_overtime = true}, {MAYBE_LARGE}, NEXT_FINISH},
    };
    assert_actions(ROWS, COUNT_OF(ROWS));
}

TEST(an_endurance_case_serves_its_requests_unless_it_finds_a_regression) {
    static const ActionRow ROWS[] = {
        {"requests are left", {AFTER(6, 30), COUNTED}, {SAME}, NEXT_BLOCK},
        {"served and decided", {AFTER(15, 30), COUNTED, .has_planned_requests = true}, {SAME}, NEXT_FINISH},
        {"served and unsure", {AFTER(15, 30), COUNTED, .has_planned_requests = true}, {UNSURE}, NEXT_BLOCK},
        {"slower", {AFTER(6, 30), COUNTED}, {SLOWER}, NEXT_FINISH},
        {"slower, and thorough", {AFTER(6, 30), COUNTED, .thorough = true}, {SLOWER}, NEXT_BLOCK},
        {"in overtime, and ruled out", {AFTER(6, 150), COUNTED, .in_overtime = true}, {UNSURE}, NEXT_FINISH},
        {"a slower soak", {AFTER(6, 30), SOAK}, {SLOWER}, NEXT_BLOCK},
    };
    assert_actions(ROWS, COUNT_OF(ROWS));
}

RUN_TESTS(T(the_final_analysis_comes_when_no_further_block_may_run),
          T(a_case_goes_on_while_a_block_could_tell_more), T(a_regression_cuts_the_open_rows_short),
          T(overtime_is_only_for_a_large_slowdown_that_could_change_the_verdict),
          T(an_endurance_case_serves_its_requests_unless_it_finds_a_regression))
