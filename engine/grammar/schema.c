#include "engine/grammar/schema.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "engine/grammar/json_strings.h"
#include "engine/grammar/numbers.h"

enum { DEEPEST_VALUE = 200 };

typedef struct {
    Grammar *grammar;
    RuleId character, comma, colon;
    /* Each conjunction is compiled once, which is also what ends a recursive schema. The addresses of its
     * schemas give its index in `rules`. */
    StringTable compiled;
    RuleId *rules;
    size_t rule_count, depth;
} SchemaCompiler;

static RuleId constant_rule(Grammar *grammar, const cJSON *value) {
    char *text = json_print(value);
    RuleId rule = grammar_literal(grammar, text);
    free(text);
    return rule;
}

static RuleId constants_rule(Grammar *grammar, const cJSON *values) {
    RuleId any = RULE_NOTHING;
    for (const cJSON *value = values->child; value; value = value->next)
        any = grammar_either(grammar, any, constant_rule(grammar, value));
    return any;
}

/* A schema with "properties" and no "type" accepts any number too, but its author means an object. */
static unsigned intended_types(const Conjunction *all) {
    unsigned implied = 0;
    for (size_t i = 0; i < all->count && !conjunction_find(all, "type"); i++)
        implied |= keywords_implied_types(all->schemas[i]);
    return conjunction_types(all) & (implied ? implied : TYPE_ANY);
}

/* A "oneOf" can be compiled as an "anyOf" only if no value follows two of its branches. */
static void check_exclusive(const Conjunction *all, const cJSON *branches) {
    for (const cJSON *first = branches->child; first; first = first->next)
        for (const cJSON *second = first->next; second && grammar_spend(all->grammar, 100);
             second = second->next) {
            Conjunction both = *all;
            conjunction_add(&both, first);
            conjunction_add(&both, second);
            if (!conjunction_is_impossible(&both))
                grammar_fail(all->grammar,
                             "this engine enforces \"oneOf\" only if its branches differ in type, "
                             "in listed values or in a required member; use \"anyOf\"");
        }
}

/* NOLINTBEGIN(misc-no-recursion): DEEPEST_VALUE limits it. */

static RuleId value_rule(SchemaCompiler *compiler, const Conjunction *all);

static RuleId array_rule(SchemaCompiler *compiler, const Conjunction *all) {
    Grammar *grammar = compiler->grammar;
    CountRange count = conjunction_counts(all, "minItems", "maxItems");
    if (count.min > count.max)
        return RULE_NOTHING;
    /* The first item has no comma, so it is never part of the repeat. */
    uint32_t leading = (uint32_t)MAX(conjunction_tuple_length(all), 1);
    leading = MIN(leading, count.max);
    Conjunction item = conjunction_of_item(all, leading);
    RuleId rest = grammar_repeat(grammar, grammar_then(grammar, compiler->comma, value_rule(compiler, &item)),
                                 count.min - MIN(count.min, leading),
                                 count.max == NO_LIMIT ? NO_LIMIT : count.max - leading);
    for (uint32_t index = leading; index-- && grammar_spend(grammar, 1);) {
        item = conjunction_of_item(all, index);
        rest = grammar_then(grammar, value_rule(compiler, &item), rest);
        rest = grammar_then(grammar, index ? compiler->comma : RULE_EMPTY, rest);
        rest = index < count.min ? rest : grammar_optional(grammar, rest);
    }
    return grammar_between(grammar, "[", rest, "]");
}

static RuleId member_rule(SchemaCompiler *compiler, const Conjunction *all, const char *name, RuleId key) {
    Conjunction value = conjunction_of_member(all, name);
    RuleId opened = grammar_then(compiler->grammar, key, compiler->colon);
    return grammar_then(compiler->grammar, opened, value_rule(compiler, &value));
}

/* An object that lists its members gets others only if "additionalProperties" asks for them. */
static RuleId other_member_rule(SchemaCompiler *compiler, const Conjunction *all, const Strings *names) {
    if ((conjunction_find(all, "properties") && !conjunction_find(all, "additionalProperties")) ||
        conjunction_of_member(all, NULL).is_false)
        return RULE_NOTHING;
    return member_rule(compiler, all, NULL, string_other_rule(compiler->grammar, names, compiler->character));
}

static void list_members(const Conjunction *all, StringTable *names) {
    for (size_t i = 0; i < all->count; i++) {
        const cJSON *property = NULL, *properties = json_get(all->schemas[i], "properties");
        cJSON_ArrayForEach(property, properties) {
            string_table_add(names, property->string);
        }
    }
    conjunction_required(all, names);
}

/* The rule is built from the last member to the first. `later` matches the members from there on if one has
 * been written before them, and `first` if none has. */
static RuleId object_rule(SchemaCompiler *compiler, const Conjunction *all) {
    Grammar *grammar = compiler->grammar;
    StringTable names = {0}, required = {0};
    list_members(all, &names);
    conjunction_required(all, &required);
    RuleId other = other_member_rule(compiler, all, &names.texts),
           later = grammar_repeat(grammar, grammar_then(grammar, compiler->comma, other), 0, NO_LIMIT),
           first = grammar_optional(grammar, grammar_then(grammar, other, later));
    for (size_t i = names.texts.count; i-- && grammar_spend(grammar, 1);) {
        char *name = names.texts.items[i];
        RuleId key = constant_rule(grammar, &(cJSON){.type = cJSON_String, .valuestring = name}),
               present = grammar_then(grammar, member_rule(compiler, all, name, key), later);
        if (string_table_find(&required, name) != NOT_IN_TABLE)
            first = later = RULE_NOTHING;
        first = grammar_either(grammar, present, first);
        later = grammar_either(grammar, grammar_then(grammar, compiler->comma, present), later);
    }
    string_table_release(&names);
    string_table_release(&required);
    return grammar_between(grammar, "{", first, "}");
}

static RuleId types_rule(SchemaCompiler *compiler, const Conjunction *all) {
    Grammar *grammar = compiler->grammar;
    unsigned types = intended_types(all);
    RuleId any = types & TYPE_NULL ? grammar_literal(grammar, "null") : RULE_NOTHING;
    if (types & TYPE_BOOLEAN)
        any = grammar_either(grammar, any, pattern_rule(grammar, "^(true|false)$", ANY_COUNT, SPELL_RAW));
    if (types & TYPE_NUMBER)
        any = grammar_either(grammar, any,
                             numbers_rule(grammar, conjunction_bound(all, 1), conjunction_bound(all, -1),
                                          !(types & TYPE_FRACTIONAL)));
    if (types & TYPE_STRING)
        any = grammar_either(grammar, any, string_rule(all, compiler->character));
    if (types & TYPE_ARRAY)
        any = grammar_either(grammar, any, array_rule(compiler, all));
    return types & TYPE_OBJECT ? grammar_either(grammar, any, object_rule(compiler, all)) : any;
}

/* Takes each branch of each "anyOf" and "oneOf" in turn. Each schema has a place for these two keywords, and
 * the places before `place` have had their branch chosen. */
static RuleId branches_rule(SchemaCompiler *compiler, const Conjunction *all, size_t place) {
    Grammar *grammar = compiler->grammar;
    if (!grammar_spend(grammar, 100 * all->count))
        return RULE_NOTHING;
    const cJSON *branches = NULL;
    for (; !branches && place < 2 * all->count; place++)
        branches = json_get(all->schemas[place / 2], place % 2 ? "oneOf" : "anyOf");
    if (!branches)
        return types_rule(compiler, all);
    if (strcmp(branches->string, "oneOf") == 0)
        check_exclusive(all, branches);
    RuleId any = RULE_NOTHING;
    for (const cJSON *branch = branches->child; branch; branch = branch->next) {
        Conjunction chosen = *all;
        conjunction_add(&chosen, branch);
        cJSON *values = conjunction_values(&chosen);
        RuleId rule = values ? constants_rule(grammar, values) : branches_rule(compiler, &chosen, place);
        any = grammar_either(grammar, any, rule);
        cJSON_Delete(values);
    }
    return any;
}

static RuleId value_rule(SchemaCompiler *compiler, const Conjunction *all) {
    Grammar *grammar = compiler->grammar;
    if (compiler->depth > DEEPEST_VALUE)
        return grammar_fail(grammar, "it is nested too deep");
    if (all->is_false)
        return RULE_NOTHING;
    Buf key = {0};
    for (size_t i = 0; i < all->count; i++)
        buf_printf(&key, "%p ", (const void *)all->schemas[i]);
    size_t index = string_table_add(&compiler->compiled, buf_text(&key));
    buf_release(&key);
    if (index < compiler->rule_count)
        return compiler->rules[index];
    RuleId rule = grammar_declare(grammar);
    *PUSH(compiler->rules, compiler->rule_count) = rule;
    compiler->depth++;
    cJSON *values = conjunction_values(all);
    grammar_define(grammar, rule, values ? constants_rule(grammar, values) : branches_rule(compiler, all, 0));
    cJSON_Delete(values);
    compiler->depth--;
    return rule;
}

/* NOLINTEND(misc-no-recursion) */

static bool is_valid_text(const cJSON *schema) {
    char *text = json_print(schema);
    bool valid = text && utf8_valid_length(text, strlen(text)) == strlen(text);
    free(text);
    return valid;
}

RuleId schema_rule(Grammar *grammar, const cJSON *schema, bool only_objects) {
    if (schema && !is_valid_text(schema))
        return grammar_fail(grammar, "it is not valid UTF-8");
    if (schema && !keywords_check(grammar, schema))
        return RULE_NOTHING;
    /* One space is all that is allowed, since a model that may write more can do so for ever. */
    SchemaCompiler compiler = {.grammar = grammar,
                               .character = string_character_rule(grammar),
                               .comma = pattern_rule(grammar, "^, ?$", ANY_COUNT, SPELL_RAW),
                               .colon = pattern_rule(grammar, "^: ?$", ANY_COUNT, SPELL_RAW)};
    cJSON *outermost = cJSON_CreateObject();
    json_add_text(outermost, "type", "object");
    Conjunction all = {.grammar = grammar, .root = schema};
    conjunction_add(&all, schema);
    conjunction_add(&all, only_objects ? outermost : NULL);
    RuleId rule = value_rule(&compiler, &all);
    cJSON_Delete(outermost);
    string_table_release(&compiler.compiled);
    free(compiler.rules);
    return rule;
}
