/* Combining the results of a job's shards. */
#include "results/gate/combine.h"
#include "results/gate/decision.h"
#include "tests/support/support.h"

/* Single quotes stand for double ones. */
static GateResult combine(const char *first, const char *second) {
    char *text = xprintf("[%s,%s]", first, second);
    for (char *c = text; *c; c++)
        if (*c == '\'')
            *c = '"';
    cJSON *shards = json_parse(text, strlen(text));
    REQUIRE(shards, "not JSON: %s", text);
    free(text);
    return gate_combine_shards(shards);
}

TEST(the_worse_shard_gives_the_summary_in_either_order) {
    /* From the mildest to the worst. */
    static const char *const SHARDS[] = {
        "'rows':[{'gated':false,'verdict':'broken'}]",
        "'rows':[{'gated':true,'verdict':'same'}]",
        "'rows':[{'gated':true,'verdict':'same','slowdown_pct':2}]",
        "'rows':[{'gated':true,'verdict':'faster','slowdown_pct':-5}]",
        "'rows':[{'gated':true,'verdict':'faster','slowdown_pct':-90}]",
        "'rows':[{'gated':true,'verdict':'unsure','slowdown_pct':4,'high':5}]",
        "'rows':[{'gated':true,'verdict':'unsure','slowdown_pct':1,'high':1e300}]",
        "'rows':[{'gated':true,'verdict':'unsure','high':null}]",
        ("'rows':[{'gated':true,'verdict':'same','slowdown_pct':9},"
         "{'gated':true,'verdict':'slower','slowdown_pct':4}]"),
        "'rows':[{'gated':true,'verdict':'slower','slowdown_pct':5}]",
        "'rows':[{'gated':true,'verdict':'broken'}]",
        "'error':'no build'",
    };
    for (size_t i = 0; i < COUNT_OF(SHARDS); i++)
        for (size_t j = 0; j < COUNT_OF(SHARDS); j++) {
            char *first = xprintf("{'summary':'first',%s}", SHARDS[i]);
            char *second = xprintf("{'summary':'second',%s}", SHARDS[j]);
            GateResult whole = combine(first, second);
            REQUIRE(strcmp(whole.summary, j > i ? "second" : "first") == 0, "%s and %s", first, second);
            gate_result_release(&whole);
            free(second);
            free(first);
        }
}

TEST(lists_are_joined_without_repeats_and_unknown_members_survive) {
    GateResult whole = combine("{'verdict':'same','rows':[{'case':'a','extra':1}],'gate':{'notes':['x']}}",
                               "{'verdict':'slower','later':true,'gate':{'notes':['x','y']},"
                               "'rows':[{'case':'b','gated':true,'verdict':'slower'}]}");
    assert_int_equal(gate_outcome(&whole), GATE_FAILED);
    assert_int_equal(whole.row_count, 2);
    assert_int_equal(whole.gate.notes.count, 2);
    assert_true(json_flag(whole.json, "later", false));
    assert_non_null(json_find(whole.json, "rows.extra"));
    assert_null(json_get(whole.json, "points"));
    assert_near(json_number(whole.json, "shards", 0), 2, 0);
    gate_result_release(&whole);
}

TEST(a_missing_shard_makes_an_error_without_a_verdict) {
    static const struct {
        const char *first, *second, *error;
    } CASES[] = {
        {"{'verdict':'same','summary':'Same.'}", "null", "did not finish: 2."},
        {"7", "{'verdict':'same','error':null}", "did not finish: 1."},
        {"null", "null", "did not finish: 1, 2."},
        {"null", "{'error':'no build'}", "no build"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        GateResult whole = combine(CASES[i].first, CASES[i].second);
        assert_int_equal(gate_outcome(&whole), GATE_ERROR);
        assert_contains(whole.error, CASES[i].error);
        assert_true(!whole.has_verdict && !*whole.summary);
        gate_result_release(&whole);
    }
}

RUN_TESTS(T(the_worse_shard_gives_the_summary_in_either_order),
          T(lists_are_joined_without_repeats_and_unknown_members_survive),
          T(a_missing_shard_makes_an_error_without_a_verdict))
