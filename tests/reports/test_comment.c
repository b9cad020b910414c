/* What a pull request's comment says first, and what it folds away, for results that are written out here. */
#include <string.h>

#include "reports/gate/gate_report.h"
#include "reports/render/finding_wording.h"
#include "tests/support/support.h"

/* Single quotes stand for JSON's double ones. */
#define PASSED_ROW                                                                                           \
    "{'case':'tg64','metric':'load_ms','gated':true,'verdict':'same','base':30.4,'head':31,'base_cost':30."  \
    "4,"                                                                                                     \
    "'slowdown_pct':2,'low':-5,'high':9,'threshold_pct':1644.737}"
#define SLOWER                                                                                               \
    "'verdict':'slower','summary':'Regression: it is slower.','not_checked':['GPU memory, since no GPU'],"   \
    "'rows':[" PASSED_ROW ",{'case':'tg64','metric':'gen_tps','gated':true,'verdict':'slower','base':127,"   \
    "'head':130,'slowdown_pct':415.9,'low':390,'high':450,'threshold_pct':3}],"                              \
    "'culprits':[{'kind':'commit','commit':'0123456789abcdef','subject':'Sort','slowdown_pct':486.1}],"

static char *comment_on(const char *members) {
    char *json = xprintf("{%s}", members);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    GateResult result = gate_result_read(cJSON_Parse(json));
    assert_non_null(result.json);
    Buf out = {0};
    report_gate(report_format("md", &err), &result, SIZE_MAX, &out);
    gate_result_release(&result);
    free(json);
    return buf_take(&out);
}

static void assert_begins(const char *text, const char *beginning) {
    if (strncmp(text, beginning, strlen(beginning)) != 0)
        fail_msg("expected\n%s\nat the start of\n%s", beginning, text);
}

TEST(three_lines_answer_then_come_the_rows_that_moved_and_the_rest_is_folded) {
    char *comment = comment_on(
        SLOWER "'gate':{'number':7,'accept_label':'accept-slowdown'},'functions':[{'name':"
               "'pick','case':'tg64','phase':'generation','growth_ms':32.8,'file':'a/b.c','line':9}]");
    assert_begins(
        comment,
        "**Regression: it is slower.**\n"
        "- **Where:** `pick`, changed at `a/b.c:9`. It takes 32.8 ms more for each generated token of "
        "tg64. It came with 0123456789ab (Sort).\n"
        "- **What to do:** Fix it, and run `tokpace gate` to check. If the cost is worth it, add the "
        "label `accept-slowdown` instead.\n\n"
        "| case | metric | base → head | change | interval | threshold |\n|---|---|---|---|---|---|\n"
        "| tg64 | generation | 127 → 24.6 tok/s | 5.2 times slower | 4.9 to 5.5 times | 3% |\n\n"
        "*In a case's name, tg64 is a reply of 64 tokens.*\n\n<details><summary>Also checked: 1 passed");
    assert_contains(
        comment,
        "| load time | 30.4 → 31.0 ms | 2.0% slower | 5.3% faster to 9.0% slower | +500 ms | passed |");
    assert_contains(comment, "<summary>Not checked (1)</summary>\n\n- GPU memory, since no GPU\n");
    free(comment);
}

TEST(an_accepted_slowdown_gives_its_reason) {
    char *comment = comment_on(SLOWER "'gate':{'accepted':{'by':'the label x','reason':'better answers'}}");
    assert_begins(comment,
                  "**Accepted regression: it is slower.**\n- **Where:** It came with 0123456789ab (Sort).\n"
                  "- **What to do:** Nothing. It was accepted by the label x: better answers.\n");
    free(comment);
}

TEST(a_pass_is_one_line_whose_text_stays_text_unless_it_changes_how_head_starts) {
#define PASSED                                                                                               \
    "'verdict':'same','summary':'No </summary> @all.','not_checked':['leaks'],'rows':[" PASSED_ROW "],"
    char *comment = comment_on(PASSED "'gate':{}");
    assert_begins(comment,
                  "<details><summary>No &#60;/summary&#62; &#64;&#8203;all. 1 check passed; 1 thing was "
                  "not checked.</summary>\n");
    assert_null(strstr(comment + 1, "<details>"));
    assert_string_equal(strstr(comment, "</details>"), "</details>\n");
    free(comment);
    comment = comment_on(PASSED "'gate':{'changed_keys':[{'key':'start','head':'true'}]}");
    assert_true(strstr(comment, "head: start = true") < strstr(comment, "<details>"));
    free(comment);
}

TEST(a_tip_that_holds_for_every_target_is_said_once) {
    TargetInfo targets[] = {{.label = "a"}, {.label = "a,b"}, {.label = "c"}};
    Finding findings[] = {{"no-simd", "a,b: it is 31% idle", "Rebuild.", true, true},
                          {"no-simd", "a: it is 9% idle", "Rebuild.", true, true}};
    Run run = {.targets = targets, .target_count = 2, .findings = {findings, 2}};
    Strings notes = {0};
    notes_add_run_findings(&notes, &run);
    run.target_count = 3;
    notes_add_run_findings(&notes, &run);
    assert_int_equal(notes.count, 2);
    assert_string_equal(
        notes.items[0],
        "Cause in every target (no-simd): it is 9% idle (the first target's figures). Rebuild.");
    assert_string_equal(notes.items[1], "Cause (no-simd): a,b: it is 31% idle; a: it is 9% idle. Rebuild.");
    strings_release(&notes);
}

RUN_TESTS(T(three_lines_answer_then_come_the_rows_that_moved_and_the_rest_is_folded),
          T(an_accepted_slowdown_gives_its_reason),
          T(a_pass_is_one_line_whose_text_stays_text_unless_it_changes_how_head_starts),
          T(a_tip_that_holds_for_every_target_is_said_once))
