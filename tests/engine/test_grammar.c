/* Tests which texts a schema's grammar matches, and that a mask allows exactly the tokens that fit. */
#include <stdio.h>

#include "engine/grammar/constraint.h"
#include "engine/grammar/schema.h"
#include "tests/support/support.h"

static Grammar grammar;

/* The JSON in these tests has ' for ". */
static char *with_quotes(const char *text) {
    char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return copy;
}

static bool compile(const char *schema) {
    char *text = with_quotes(schema);
    cJSON *json = json_parse(text, strlen(text));
    REQUIRE(json, "%s is not JSON", text);
    grammar_release(&grammar);
    grammar_init(&grammar);
    bool ok = grammar_finish(&grammar, schema_rule(&grammar, json, false), &err);
    cJSON_Delete(json);
    free(text);
    return ok;
}

static bool matches(const char *given) {
    char *text = with_quotes(given);
    Automaton automaton;
    StateId at = DEAD_STATE;
    assert_ok(automaton_init(&automaton, &grammar, &at, &err));
    for (const char *byte = text; *byte && at; byte++) {
        automaton_trim(&automaton, &at);
        at = automaton_next(&automaton, at, (uint8_t)*byte);
    }
    bool accepts = automaton_state(&automaton, at)->accepts;
    assert_false(automaton.has_overflowed);
    automaton_release(&automaton);
    free(text);
    return accepts;
}

static void assert_each(const char *schema, const char *texts, bool expected) {
    Strings list = {0};
    strings_split(&list, texts, "|");
    for (size_t i = 0; i < list.count; i++)
        REQUIRE(matches(list.items[i]) == expected, "%s is wrongly %s by %s", list.items[i],
                expected ? "refused" : "matched", schema);
    strings_release(&list);
}

static void check(const char *schema, const char *valid, const char *invalid) {
    assert_ok(compile(schema));
    assert_each(schema, valid, true);
    assert_each(schema, invalid, false);
}

TEST(any_value_is_json) {
    check(
        "{}", "null|-0.5e+3|'a\\n\\u00e9\\ud83d\\ude00é😀'|[1, [],{'a': {'':true}}]",
        "nul|01|1.|'\n'|'\\x'|'\\ud83d'|'\xC3'|'\xC0\x80'|'\xED\xA0\x80'|'\xF4\x90\x80\x80'|[1,]|{'a'}|1 2");
}

TEST(members_may_be_optional_required_or_additional) {
    check("{'properties':{'a':{'const':1},'b':{'const':2},'c':{'const':3}},'required':['b']}",
          "{'b':2}|{'a':1,'b':2}|{'b': 2, 'c': 3}", "{}|{'a':1}|{,'b':2}|{'b':2,}|{'b':2,'b':2}|{'b':3}|3");
    check("{'properties':{'ab':{'type':'null'},'aé':false},'additionalProperties':{'type':'boolean'}}",
          "{}|{'ab':null,'a':true,'abc':false}|{'':true}|{'aè':true}",
          "{'ab':true}|{'\\u0061b':true}|{'aé':true}|{'x':null}");
}

TEST(lengths_count_characters_and_items) {
    check("{'minLength':2,'maxLength':3}", "'ab'|'é😀\\n'|'\\ud83d\\ude00ab'", "'é'|'abcd'|'\\ud83d\\ude00'");
    check("{'prefixItems':[{'const':1},{'const':2}],'items':{'const':3},'minItems':1,'maxItems':4}",
          "[1]|[1,2]|[1,2,3,3]", "[]|[2]|[1,3]|[1,2,3,3,3]");
    check("{'items':[{'const':1}],'additionalItems':false}", "[]|[1]", "[1,1]");
    check("{'type':'array','maxItems':0}", "[]", "[1]");
}

TEST(numbers_keep_their_bounds) {
    static const int BOUNDS[][2] = {{0, 0}, {-17, 230}, {5, 9}, {99, 101}, {-300, -12}, {10, 199}};
    char schema[100], text[32];
    for (size_t i = 0; i < COUNT_OF(BOUNDS); i++) {
        snprintf(schema, sizeof schema, "{'type':'integer','minimum':%d,'maximum':%d}", BOUNDS[i][0],
                 BOUNDS[i][1]);
        check(schema, "", "007|5.5|-|-0");
        for (int value = -310; value < 310; value++) {
            snprintf(text, sizeof text, "%d", value);
            assert_each(schema, text, value >= BOUNDS[i][0] && value <= BOUNDS[i][1]);
        }
    }
    check("{'exclusiveMinimum':0.05,'maximum':12.5}", "0.051|0.1|1|9.99|12|12.5|12.50|12.499",
          "0|0.05|0.050|0.04|12.51|13|-1|1.|.5");
    check("{'type':'integer','exclusiveMinimum':-1.5,'exclusiveMaximum':2}", "-1|0|1", "-2|2");
    check("{'type':'integer','minimum':1}", "1|9007199254740991", "0|-1");
}

TEST(patterns_and_formats_are_enforced) {
    check("{'pattern':'^[a-c]+(-\\\\d{2})?$','maxLength':5}", "'a'|'ab-12'", "''|'d'|'a-1'|'abc-12'");
    check("{'pattern':'b\\\\.'}", "'b.'|'ab.c'", "'bx'");
    check("{'pattern':'^[^a-y\\\\u00e0-\\\\u0801]$'}", "'z'|'\\''|'\\n'|'ß'|'ࠂ'|'😀'", "'a'|'à'|'ࠁ'");
    check("{'format':'date'}", "'2024-02-29'|'2000-02-29'|'1999-12-31'",
          "'2023-02-29'|'1900-02-29'|'2024-04-31'");
    check("{'format':'uri','minLength':1,'maxLength':2083}", "'https://a.org/b?c=%20'", "'a b'");
}

TEST(schemas_combine) {
    check(
        "{'$ref':'#/$defs/a~1b','$defs':{'a/b':{'anyOf':[{'const':0},{'items':{'$ref':'#'},'minItems':1}]}}}",
        "0|[0,[[0]]]", "[]|[1]|[[0]");
    check("{'allOf':[{'type':'number','minimum':3},{'type':['integer','null'],'maximum':4}]}", "3|4",
          "2|3.5|5|null");
    check("{'type':'string','enum':['a',1,'bc'],'maxLength':1}", "'a'", "1|'bc'");
    check("{'type':'object','required':['k'],'oneOf':[{'properties':{'k':{'const':1}}},"
          "{'properties':{'k':{'enum':[2,3]}}}]}",
          "{'k':1}|{'k':3}", "{}|{'k':4}");
}

TEST(a_pattern_means_the_same_beside_listed_values) {
    check("{'enum':['é','ab','è'],'pattern':'^[^\\u00e8]$'}", "'é'", "'ab'|'è'");
    check("{'enum':['xb','c'],'pattern':'((((((((((((((((((b))))))))))))))))))'}", "'xb'", "'c'");
}

static void add_times(Buf *text, const char *part, size_t times) {
    while (times--)
        buf_puts(text, part);
}

TEST(checking_listed_values_is_bounded) {
    Buf deep = {0}, schema = {0};
    add_times(&deep, "{'a':", 100);
    buf_putc(&deep, '1');
    add_times(&deep, "}", 100);
    buf_printf(&schema, "{'const':%s,'enum':[%s]}", deep.data, deep.data);
    check(schema.data, deep.data, "{'a':1}");
    /* Each value meets the last definition 2^14 times. */
    buf_clear(&schema);
    buf_puts(&schema, "{'items':{'$ref':'#/d0'},'d14':{},");
    for (int i = 0; i < 14; i++)
        buf_printf(&schema, "'d%d':{'anyOf':[{'$ref':'#/d%d'},{'$ref':'#/d%d'}]},", i, i + 1, i + 1);
    buf_puts(&schema, "'enum':[");
    add_times(&schema, "[1],", 5000);
    buf_puts(&schema, "[1]]}");
    assert_refused(compile(schema.data), "too large");
    buf_release(&deep);
    buf_release(&schema);
}

TEST(what_is_not_enforced_is_refused_by_name) {
    static const char *const CASES[][2] = {
        {"{'items':{'uniqueItems':true}}", "\"uniqueItems\""},
        {"{'$ref':'#/$defs/a','$defs':{'a':{'multipleOf':2}}}", "\"multipleOf\""},
        {"{'oneOf':[{'type':'integer'},{'minimum':2}]}", "\"oneOf\""},
        {"{'format':'regex'}", "'regex'"},
        {"{'pattern':'(?=a)'}", "lookaround"},
        {"{'pattern':'^(ab)+$','maxLength':5}", "\"maxLength\""},
        {"{'pattern':'[a'}", "unfinished"},
        {"{'enum':['a'],'pattern':'('}", "not closed"},
        {"{'const':{'a':'b'},'properties':{'a':{'pattern':'*'}}}", "repeat of nothing"},
        {"{'$ref':'other.json'}", "other.json"},
        {"{'anyOf':[{'$ref':'#'}]}", "back to itself"},
        {"{'type':'text'}", "\"type\" must be"},
        {"{'maxItems':-1}", "\"maxItems\" must be"},
        {"{'properties':{'a':{'$ref':'#'}},'required':['a']}", "no value"},
        {"{'type':'integer','minimum':0.2,'maximum':0.8}", "no value"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_refused(compile(CASES[i][0]), CASES[i][1]);
    check("{'properties':{'not':{'const':1}},'x-if':{'not':1},'$defs':{'unused':{'not':{}}}}", "{'not':1}",
          "1");
}

TEST(a_long_text_outlasts_the_states_that_are_kept) {
    assert_ok(compile("{'items':{'items':{'maxLength':20000}}}"));
    char *fits = xprintf("[['%20000s']]", ""), *too_long = xprintf("[['%20001s']]", "");
    assert_true(matches(fits) && !matches(too_long));
    free(fits);
    free(too_long);
}

/* Each byte, and then random pieces of JSON. Some are the same, and some end within a character. */
static void make_vocab(Vocab *vocab, Rng *rng) {
    static const char *const PIECES[] = {"a",  "b", "cd", "é", "\xC3", "\"", "\\", "\\n",
                                         "\n", ",", ":",  " ", "}",    "]",  "1"};
    vocab_init(vocab);
    vocab_add(vocab, xstrdup("</s>"), TOKEN_CONTROL, 0);
    for (int byte = 0; byte < 256; byte++)
        vocab_add(vocab, xprintf("<0x%02X>", byte), TOKEN_BYTE, 0);
    while (vocab->tokens.count < 1500) {
        Buf text = {0};
        for (size_t pieces = 1 + rng_below(rng, 4); pieces; pieces--)
            buf_puts(&text, PIECES[rng_below(rng, COUNT_OF(PIECES))]);
        vocab_add(vocab, buf_take(&text), TOKEN_NORMAL, 0);
    }
}

/* Returns one of the allowed tokens. */
static int32_t check_mask(Constraint *constraint, Rng *rng) {
    size_t count = constraint->table->count, allowed = 0;
    float *logits = xcalloc(count, sizeof *logits);
    constraint_mask(constraint, logits);
    int32_t picked = NO_TOKEN;
    for (int32_t id = 0; id < (int32_t)count; id++) {
        assert_true(logits[id] == (constraint_count_allowed(constraint, &id, 1) ? 0 : -INFINITY));
        if (logits[id] == 0 && !rng_below(rng, ++allowed))
            picked = id;
    }
    free(logits);
    assert_true(allowed > 0);
    return picked;
}

TEST(a_mask_allows_the_tokens_that_are_allowed_one_by_one) {
    Rng rng = {1};
    Vocab vocab;
    Tokenizer tokenizer;
    TokenTable table;
    make_vocab(&vocab, &rng);
    assert_ok(tokenizer_init(&tokenizer, &vocab, &err));
    token_table_init(&table, &tokenizer);
    static const char *const SCHEMAS[] = {
        "{'anyOf':[{'type':'integer'},{'items':{'anyOf':[{'maxLength':7,'minLength':2},{'maxLength':3},"
        "{'const':'abababab'},{'type':'object'}]}}]}",
        "{'anyOf':[{'type':'integer'},{'items':{'pattern':'^[a-dé\\\\n]{3,14}(1[a,]{0,4})?$'}}]}"};
    for (int text = 0; text < 40; text++) {
        assert_ok(compile(SCHEMAS[text % 2]));
        Constraint constraint;
        SpecialTokens special = {{0, NO_TOKEN, NO_TOKEN}, NO_TOKEN, NULL};
        assert_ok(constraint_init(&constraint, &grammar, &table, special, &err));
        assert_null(constraint_advance(&constraint, 1 + (text ? '[' : '1')));
        for (int step = 0; step < 30 && !constraint_has_ended(&constraint); step++)
            assert_null(constraint_advance(&constraint, check_mask(&constraint, &rng)));
        constraint_release(&constraint);
    }
    token_table_release(&table);
    tokenizer_release(&tokenizer);
    vocab_release(&vocab);
}

RUN_TESTS(T(any_value_is_json), T(members_may_be_optional_required_or_additional),
          T(lengths_count_characters_and_items), T(numbers_keep_their_bounds),
          T(patterns_and_formats_are_enforced), T(schemas_combine),
          T(a_pattern_means_the_same_beside_listed_values), T(checking_listed_values_is_bounded),
          T(what_is_not_enforced_is_refused_by_name), T(a_long_text_outlasts_the_states_that_are_kept),
          T(a_mask_allows_the_tokens_that_are_allowed_one_by_one))
