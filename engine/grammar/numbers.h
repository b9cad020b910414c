/* The rules for JSON's numbers. Their digits are limited, so that a model cannot write one for ever. */
#pragma once

#include "engine/grammar/grammar.h"

/* Matches the numbers from `min` to `max`, which are inclusive and may be infinite. A whole or bounded number
 * has no exponent, and is under 2^53 in size. */
RuleId numbers_rule(Grammar *grammar, double min, double max, bool whole);
