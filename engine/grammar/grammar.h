/* A grammar over bytes, built from small rules that may be shared. Call grammar_init,
 * combine rules, and call grammar_finish before anything reads it.
 *
 * A failure while building is remembered, and grammar_finish reports the first one. So the functions that
 * build a rule need no checks: after a failure they give RULE_NOTHING. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/util/error.h"

typedef uint32_t RuleId;

/* Every grammar has these two rules. The first matches no text at all, and the second the empty text. */
enum { RULE_NOTHING, RULE_EMPTY };
#define NO_LIMIT UINT32_MAX

typedef enum { MATCH_EMPTY, MATCH_BYTE, MATCH_SEQUENCE, MATCH_CHOICE, MATCH_REPEAT } MatchKind;

typedef struct {
    MatchKind kind;
    RuleId first, second; /* a repeat has only the first */
    uint32_t min, max;    /* the byte's range, or the number of repeats; both are inclusive */
    /* A repeat of any character of a JSON string, which only the closing quote can follow. */
    bool is_free_text;
    bool is_productive; /* some text matches it; set by grammar_check and grammar_finish */
} GrammarRule;

typedef struct {
    GrammarRule *rules;
    size_t count;
    RuleId root;
    size_t work;
    char *failure; /* NULL while there is none */
} Grammar;

void grammar_init(Grammar *grammar);
RuleId grammar_byte(Grammar *grammar, uint32_t min, uint32_t max);
RuleId grammar_literal(Grammar *grammar, const char *text);
RuleId grammar_then(Grammar *grammar, RuleId first, RuleId second);
RuleId grammar_between(Grammar *grammar, const char *before, RuleId rule, const char *after);
RuleId grammar_either(Grammar *grammar, RuleId first, RuleId second);
RuleId grammar_optional(Grammar *grammar, RuleId rule);
/* `max` may be NO_LIMIT. */
RuleId grammar_repeat(Grammar *grammar, RuleId rule, uint32_t min, uint32_t max);
/* A rule that can be used before grammar_define says what it is, as a recursive rule must be. It must match a
 * byte before it comes back to itself. */
RuleId grammar_declare(Grammar *grammar);
void grammar_define(Grammar *grammar, RuleId declared, RuleId rule);

/* Remembers a failure, and returns RULE_NOTHING. */
RuleId grammar_fail(Grammar *grammar, const char *format, ...) PRINTF_LIKE(2, 3);
/* Counts `work`, in units of about ten nanoseconds, against a limit of about a second. Returns false once
 * anything has failed. */
bool grammar_spend(Grammar *grammar, size_t work);
/* Fails if no text matches `rule`. After any failure it puts the rule's name before the message, and returns
 * false. */
bool grammar_check(Grammar *grammar, RuleId rule, const char *name_format, ...) PRINTF_LIKE(3, 4);
/* Also fails if no text matches `root`. */
bool grammar_finish(Grammar *grammar, RuleId root, Error *err);
void grammar_release(Grammar *grammar);
