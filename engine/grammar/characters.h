/* Sets of Unicode characters, and the rules that match one character of a set. A zeroed set is empty. */
#pragma once

#include "engine/grammar/grammar.h"

enum { LAST_CHARACTER = 0x10FFFF };

typedef struct {
    uint32_t first, last;
} CharacterRange;

typedef struct {
    CharacterRange *ranges; /* they may overlap */
    size_t count;
} CharacterSet;

/* How a character is written: as its UTF-8, or as it stands in a JSON string. There, only the characters that
 * must be escaped are, so each has one spelling. NUL has none, since much software cannot hold it. */
typedef enum { SPELL_RAW, SPELL_IN_STRING } Spelling;

void characters_add(CharacterSet *set, uint32_t first, uint32_t last);
void characters_invert(CharacterSet *set);
/* Leaves the set empty. */
RuleId characters_take_rule(CharacterSet *set, Grammar *grammar, Spelling spelling);
RuleId characters_range_rule(Grammar *grammar, uint32_t first, uint32_t last, Spelling spelling);
