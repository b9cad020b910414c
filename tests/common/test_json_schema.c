#include "common/formats/json_schema.h"
#include "tests/support/support.h"

/* Both texts have ' for ". */
static cJSON *parse(const char *text) {
    char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, '\'')); at++)
        *at = '"';
    cJSON *json = json_parse(copy, strlen(copy));
    assert_non_null(json);
    free(copy);
    return json;
}

TEST(each_keyword_accepts_and_refuses_what_the_standard_says) {
    static const char *const ROWS[][3] = {
        {"{'type':'integer'}", "2.0", "2.5"},
        {"{'type':['string','null']}", "null", "false"},
        {"{'enum':['a',[1]]}", "[1]", "'b'"},
        {"{'const':null}", "null", "0"},
        {"{'minimum':1,'maximum':2}", "2", "0.5"},
        {"{'exclusiveMaximum':2}", "1.9", "2"},
        {"{'maxLength':2}", "'\\u00e9\\u00e9'", "'abc'"},
        {"{'pattern':'^a+$'}", "'aa'", "'ab'"},
        {"{'pattern':'^.{2}$'}", "'\\u00e9\\u4e2d'", "'\\u00e9'"},
        {"{'pattern':'^[\\u00e0-\\u00ff]$'}", "'\\u00e9'", "'e'"},
        {"{'pattern':'^[\\\\u4e00-\\\\u9fa5]+$'}", "'\\u4e2d'", "'u'"},
        {"{'pattern':'((((((((((((((((((b))))))))))))))))))'}", "'ab'", "'a'"},
        {"{'const':{'a':[1,{}],'b':2}}", "{'b':2,'a':[1,{}]}", "{'a':[1,{}],'b':2,'c':3}"},
        {"{'const':[1,[2]]}", "[1,[2]]", "[1,[2,3]]"},
        {"{'items':{'type':'boolean'},'minItems':1}", "[true]", "[]"},
        {"{'prefixItems':[{'type':'string'}],'items':false}", "['a']", "['a','b']"},
        {"{'required':['a']}", "{'a':null}", "{'A':1}"},
        {"{'properties':{'a':{'type':'number'}},'additionalProperties':false}", "{'a':1}", "{'a':1,'b':1}"},
        {"{'anyOf':[{'type':'null'},{'minimum':3}]}", "4", "2"},
        {"{'oneOf':[{'minimum':1},{'minimum':3}]}", "2", "4"},
        {"{'allOf':[{'minimum':1},{'maximum':3}]}", "2", "4"},
        {"{'$defs':{'t':{'type':'array','items':{'$ref':'#/$defs/t'}}},'$ref':'#/$defs/t'}", "[[[]]]",
         "[[1]]"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        cJSON *schema = parse(ROWS[i][0]), *good = parse(ROWS[i][1]), *bad = parse(ROWS[i][2]);
        assert_ok(json_schema_check(schema, &err));
        if (!json_schema_accepts(schema, good) || json_schema_accepts(schema, bad) ||
            json_schema_accepts(schema, NULL))
            fail_msg("%s", ROWS[i][0]);
        cJSON_Delete(schema);
        cJSON_Delete(good);
        cJSON_Delete(bad);
    }
}

TEST(a_schema_that_cannot_be_used_is_refused_and_one_that_loops_ends) {
    cJSON *lost = parse("{'items':{'$ref':'#/$defs/x'}}"), *bad = parse("{'pattern':'('}");
    cJSON *loop = parse("{'anyOf':[{'$ref':'#'},{'$ref':'#'}]}");
    assert_refused(json_schema_check(lost, &err), "'#/$defs/x' is not a place in the schema");
    assert_refused(json_schema_check(bad, &err), "'(' is not a valid pattern");
    assert_false(json_schema_accepts(loop, bad));
    cJSON_Delete(lost);
    cJSON_Delete(bad);
    cJSON_Delete(loop);
}

RUN_TESTS(T(each_keyword_accepts_and_refuses_what_the_standard_says),
          T(a_schema_that_cannot_be_used_is_refused_and_one_that_loops_ends))
