/* Turns a regular expression into a rule. The syntax and the meaning are ECMAScript's, as in JSON Schema,
 * without lookaround, back references, \b and \p. The anchors ^ and $ may stand only at the ends of the
 * pattern, or of its outermost alternatives. An end without one may have any text beyond it. */
#pragma once

#include "engine/grammar/characters.h"

typedef struct {
    uint32_t min, max; /* `max` may be NO_LIMIT */
} CountRange;

#define ANY_COUNT ((CountRange){0, NO_LIMIT})

/* `length` is in characters. It is met by limiting the pattern's widest repeat of a single character, and the
 * grammar fails if that is not enough. */
RuleId pattern_rule(Grammar *grammar, const char *pattern, CountRange length, Spelling spelling);
/* Whether the UTF-8 text matches. `grammar` gets no rule, but it pays for the work and is told of failures.
 */
bool pattern_matches(Grammar *grammar, const char *pattern, const char *text);
