/* The rules for JSON's strings, with their quotes. */
#pragma once

#include "engine/grammar/conjunction.h"

/* Any one character of a string, in any spelling. The other two functions take it as `character`. */
RuleId string_character_rule(Grammar *grammar);
/* The strings that meet the lengths, and the "pattern" or the "format". */
RuleId string_rule(const Conjunction *all, RuleId character);
/* Any string but these. */
RuleId string_other_rule(Grammar *grammar, const Strings *excluded, RuleId character);
