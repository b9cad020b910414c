#include "engine/grammar/grammar.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"

/* The work of a rule limits a grammar to a million of them. */
enum { MOST_WORK = 100000000, RULE_WORK = 100 };
enum { LONGEST_MESSAGE = 400 };

RuleId grammar_fail(Grammar *grammar, const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (!grammar->failure)
        grammar->failure = xstrdup(message);
    return RULE_NOTHING;
}

bool grammar_spend(Grammar *grammar, size_t work) {
    grammar->work += work;
    if (grammar->work > MOST_WORK)
        grammar_fail(grammar, "it is too large");
    return !grammar->failure;
}

static RuleId add_rule(Grammar *grammar, GrammarRule rule) {
    if (!grammar_spend(grammar, RULE_WORK))
        return RULE_NOTHING;
    *PUSH(grammar->rules, grammar->count) = rule;
    return (RuleId)grammar->count - 1;
}

void grammar_init(Grammar *grammar) {
    *grammar = (Grammar){0};
    grammar_declare(grammar);
    add_rule(grammar, (GrammarRule){.kind = MATCH_EMPTY});
}

RuleId grammar_byte(Grammar *grammar, uint32_t min, uint32_t max) {
    if (min > max)
        return RULE_NOTHING;
    return add_rule(grammar, (GrammarRule){.kind = MATCH_BYTE, .min = min, .max = max});
}

RuleId grammar_literal(Grammar *grammar, const char *text) {
    RuleId rule = RULE_EMPTY;
    for (size_t at = strlen(text); at--;)
        rule = grammar_then(grammar, grammar_byte(grammar, (uint8_t)text[at], (uint8_t)text[at]), rule);
    return rule;
}

RuleId grammar_then(Grammar *grammar, RuleId first, RuleId second) {
    if (first == RULE_NOTHING || second == RULE_NOTHING)
        return RULE_NOTHING;
    if (first == RULE_EMPTY || second == RULE_EMPTY)
        return first == RULE_EMPTY ? second : first;
    return add_rule(grammar, (GrammarRule){.kind = MATCH_SEQUENCE, .first = first, .second = second});
}

RuleId grammar_between(Grammar *grammar, const char *before, RuleId rule, const char *after) {
    RuleId opened = grammar_then(grammar, grammar_literal(grammar, before), rule);
    return grammar_then(grammar, opened, grammar_literal(grammar, after));
}

RuleId grammar_either(Grammar *grammar, RuleId first, RuleId second) {
    if (first == RULE_NOTHING || second == RULE_NOTHING)
        return first == RULE_NOTHING ? second : first;
    return add_rule(grammar, (GrammarRule){.kind = MATCH_CHOICE, .first = first, .second = second});
}

RuleId grammar_optional(Grammar *grammar, RuleId rule) {
    return grammar_either(grammar, rule, RULE_EMPTY);
}

RuleId grammar_repeat(Grammar *grammar, RuleId rule, uint32_t min, uint32_t max) {
    if (min > max)
        return RULE_NOTHING;
    return add_rule(grammar, (GrammarRule){.kind = MATCH_REPEAT, .first = rule, .min = min, .max = max});
}

RuleId grammar_declare(Grammar *grammar) {
    return add_rule(grammar, (GrammarRule){.kind = MATCH_CHOICE});
}

void grammar_define(Grammar *grammar, RuleId declared, RuleId rule) {
    if (declared != RULE_NOTHING)
        grammar->rules[declared].first = rule;
}

static bool is_productive(const GrammarRule *rules, const GrammarRule *rule) {
    bool first = rules[rule->first].is_productive, second = rules[rule->second].is_productive;
    switch (rule->kind) {
    case MATCH_SEQUENCE:
        return first && second;
    case MATCH_CHOICE:
        return first || second;
    case MATCH_REPEAT:
        return first || !rule->min;
    default:
        return true;
    }
}

/* A text that entered a rule which is not productive could never be completed. */
static void require_productive(Grammar *grammar, RuleId root) {
    for (bool changed = true; changed && grammar_spend(grammar, grammar->count / 4);) {
        changed = false;
        for (GrammarRule *rule = grammar->rules; rule < grammar->rules + grammar->count; rule++)
            if (!rule->is_productive && is_productive(grammar->rules, rule))
                rule->is_productive = changed = true;
    }
    if (!grammar->rules[root].is_productive)
        grammar_fail(grammar, "no value can follow it");
}

bool grammar_check(Grammar *grammar, RuleId rule, const char *name_format, ...) {
    require_productive(grammar, rule);
    if (!grammar->failure)
        return true;
    char name[LONGEST_MESSAGE], *cause = grammar->failure;
    va_list args;
    va_start(args, name_format);
    vsnprintf(name, sizeof name, name_format, args);
    va_end(args);
    grammar->failure = xprintf("%s: %s", name, cause);
    free(cause);
    return false;
}

bool grammar_finish(Grammar *grammar, RuleId root, Error *err) {
    grammar->root = root;
    require_productive(grammar, root);
    return !grammar->failure || FAIL(err, "%s", grammar->failure);
}

void grammar_release(Grammar *grammar) {
    free(grammar->rules);
    free(grammar->failure);
    *grammar = (Grammar){0};
}
