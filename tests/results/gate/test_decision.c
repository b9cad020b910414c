/* The gate's decision, and the reading of the JSON that it starts from. The expected outcomes are those of
 * the table of exit statuses in docs/gate.md. */
#include "results/gate/decision.h"
#include "tests/support/support.h"

/* Single quotes stand for double ones. */
static GateResult result_of(const char *text) {
    char *copy = xstrdup(text);
    for (char *c = copy; *c; c++)
        if (*c == '\'')
            *c = '"';
    cJSON *json = json_parse(copy, strlen(copy));
    REQUIRE(json, "not JSON: %s", copy);
    free(copy);
    return gate_result_read(json);
}

#define ACCEPTED "'accepted':{'by':'a label','reason':'worth it'}"
#define LARGE_ROW "{'gated':true,'verdict':'unsure','could_be_large':true}"

TEST(each_result_has_its_outcome_exit_status_and_comment) {
    static const struct {
        const char *json, *outcome;
        int status;
        bool comments;
    } CASES[] = {
        {"{'verdict':'same','gate':{}}", "passed", 0, false},
        {"{'verdict':'faster','gate':{}}", "passed", 0, false},
        {"{'verdict':'slower','gate':{}}", "failed", 1, true},
        {"{'verdict':'slower','gate':{'accepted':null}}", "failed", 1, true},
        {"{'verdict':'slower','gate':{" ACCEPTED "}}", "accepted", 0, false},
        {"{'verdict':'broken','gate':{}}", "failed", 1, true},
        {"{'verdict':'broken','gate':{" ACCEPTED "}}", "failed", 1, true},
        {"{'verdict':'unsure','gate':{}}", "passed", 0, true},
        {"{'verdict':'unsure','gate':{'fail_on_unsure':true}}", "unsure", 3, true},
        {"{'verdict':'unsure','gate':{},'rows':[{}," LARGE_ROW "]}", "unsure", 3, true},
        {"{'verdict':'unsure','gate':{" ACCEPTED "},'rows':[" LARGE_ROW "]}", "unsure", 3, true},
        {"{'verdict':'unsure','gate':{'skipped':'no case','fail_on_unsure':true}}", "skipped", 0, false},
        {"{'error':'no build','gate':{'skipped':'no case'}}", "error", 2, true},
        {"{'error':'disk full','verdict':'slower','gate':{" ACCEPTED "}}", "error", 2, true},
        {"{'error':null,'verdict':'same','gate':{}}", "passed", 0, false},
        {"{'verdict':'same','gate':{'changed_keys':[{'key':'start'}]}}", "passed", 0, true},
        {"{'verdict':'same','gate':{'comment':'always'}}", "passed", 0, true},
        {"{'verdict':'slower','gate':{'comment':'never'}}", "failed", 1, false},
        /* The merged shards of `compare` and of `run`. */
        {"{'verdict':'unsure'}", "unsure", 3, true},
        {"{'results':[]}", "passed", 0, false},
        /* A member of the wrong type must not loosen the decision. */
        {"{'error':7,'verdict':'same','gate':{}}", "error", 2, true},
        {"{'verdict':'slower','gate':[{'skipped':'x'," ACCEPTED "}]}", "failed", 1, true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        GateResult result = result_of(CASES[i].json);
        GateOutcome outcome = gate_outcome(&result);
        REQUIRE(strcmp(gate_outcome_name(outcome), CASES[i].outcome) == 0, "%s gives %s", CASES[i].json,
                gate_outcome_name(outcome));
        REQUIRE(gate_outcome_exit_status(outcome) == CASES[i].status, "the status of %s", CASES[i].json);
        REQUIRE(gate_needs_comment(&result) == CASES[i].comments, "the comment on %s", CASES[i].json);
        gate_result_release(&result);
    }
}

TEST(a_row_decides_only_if_it_is_gated_and_its_doubt_counts) {
    static const struct {
        const char *members, *row;
        GateOutcome outcome;
    } CASES[] = {
        {"'verdict':'same','gate':{}", "{'gated':true,'verdict':'same'}", GATE_PASSED},
        {"'verdict':'same','gate':{}", "{'gated':false,'verdict':'slower'}", GATE_SKIPPED},
        {"'verdict':'same','gate':{}", "{'gated':true,'verdict':'sluggish'}", GATE_SKIPPED},
        {"'verdict':'slower','gate':{}", "{'gated':true,'verdict':'slower'}", GATE_FAILED},
        {"'verdict':'slower','gate':{" ACCEPTED "}", "{'gated':true,'verdict':'slower'}", GATE_ACCEPTED},
        {"'verdict':'broken','gate':{" ACCEPTED "}", "{'gated':true,'verdict':'broken'}", GATE_FAILED},
        {"'verdict':'slower','gate':{}", LARGE_ROW, GATE_SKIPPED},
        {"'verdict':'unsure','gate':{}", LARGE_ROW, GATE_UNSURE},
        {"'verdict':'unsure','gate':{}", "{'gated':true,'verdict':'unsure'}", GATE_SKIPPED},
        {"'verdict':'unsure','gate':{}", "{'gated':true,'verdict':'unsure'}," LARGE_ROW, GATE_PASSED},
        {"'verdict':'unsure','gate':{'fail_on_unsure':true}", "{'gated':true,'verdict':'unsure'}",
         GATE_UNSURE},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char *text = xprintf("{%s,'rows':[%s]}", CASES[i].members, CASES[i].row);
        GateResult result = result_of(text);
        GateOutcome outcome = gate_row_outcome(&result, &result.rows[0]);
        REQUIRE(outcome == CASES[i].outcome, "the first row of %s is %s", text, gate_outcome_name(outcome));
        gate_result_release(&result);
        free(text);
    }
}

TEST(members_of_the_wrong_type_get_their_defaults) {
    static const char *const TEXTS[] = {
        "null",
        "[{'verdict':'slower'}]",
        "{'verdict':3,'summary':[],'rows':{'a':{}},'findings':'x','culprits':1,'not_checked':[1],'gate':'x'}",
        "{'verdict':'Slower','machine':4,'gate':{'number':-1,'fault':true,'notes':[{}],'changed_keys':[2]}}",
    };
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        GateResult result = result_of(TEXTS[i]);
        const GateDetails *gate = &result.gate;
        REQUIRE(!result.has_verdict && !*result.summary && !*result.cpu && !*gate->change, "%s", TEXTS[i]);
        REQUIRE(!result.row_count && !result.culprit_count && !result.findings.count, "%s", TEXTS[i]);
        REQUIRE(!result.not_checked.count && !gate->notes.count && !gate->changed_key_count, "%s", TEXTS[i]);
        REQUIRE(!gate->pull_number && gate->fault == GATE_FAULT_NONE, "%s", TEXTS[i]);
        gate_result_release(&result);
    }
    GateResult result = result_of("{'rows':[{'case':1,'metric':'new_ms','gated':'yes','base':'2'}]}");
    const GateRow *row = result.rows;
    assert_true(!*row->case_name && row->metric == METRIC_COUNT && !row->gated && isnan(row->base));
    assert_string_equal(row->metric_name, "new_ms");
    gate_result_release(&result);
}

TEST(a_change_to_the_result_reaches_its_json_and_keeps_unknown_members) {
    GateResult result = result_of("{'error':null,'verdict':'same','later':{'a':[1]}}");
    gate_result_drop_verdict(&result);
    gate_result_set_error(&result, "no store");
    gate_result_set_summary(&result, "Merged.");
    assert_int_equal(gate_outcome(&result), GATE_ERROR);
    char *text = json_print(result.json);
    assert_string_equal(text, "{\"later\":{\"a\":[1]},\"error\":\"no store\",\"summary\":\"Merged.\"}");
    free(text);
    gate_result_release(&result);
}

RUN_TESTS(T(each_result_has_its_outcome_exit_status_and_comment),
          T(a_row_decides_only_if_it_is_gated_and_its_doubt_counts),
          T(members_of_the_wrong_type_get_their_defaults),
          T(a_change_to_the_result_reaches_its_json_and_keeps_unknown_members))
