/* A range of numbers is matched digit by digit. While the digits so far equal those of a bound, that bound
 * limits the next digit. Once they differ from both bounds, any digits may follow. */
#include "engine/grammar/numbers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "engine/grammar/pattern.h"

enum { WHOLE_DIGITS = 16, DECIMALS = 15 };
#define LARGEST (0x1p53 - 1)

/* A bound's digits, with leading zeros and without the point. */
typedef struct {
    char digits[WHOLE_DIGITS + DECIMALS + 2];
} Bound;

/* The nearest number with that many decimals that is not outside `value`. `inwards` is 1 or -1. */
static Bound bound_of(double value, int decimals, double inwards) {
    Bound bound;
    for (double tried = value;;) {
        int width = WHOLE_DIGITS + (decimals ? decimals + 1 : 0);
        if (snprintf(bound.digits, sizeof bound.digits, "%0*.*f", width, decimals, fabs(tried)) < 0 ||
            (strtod(bound.digits, NULL) - value) * inwards >= 0)
            break;
        tried = nextafter(tried + inwards * pow(10, -decimals) / 4, inwards * INFINITY);
    }
    memmove(bound.digits + WHOLE_DIGITS, bound.digits + WHOLE_DIGITS + 1, (size_t)decimals);
    bound.digits[WHOLE_DIGITS + decimals] = '\0';
    return bound;
}

/* Any digits from the place `at` on, in a number of up to `places` places. */
static RuleId any_digits(Grammar *grammar, uint32_t at, uint32_t places) {
    RuleId digit = grammar_byte(grammar, '0', '9');
    if (at > WHOLE_DIGITS)
        return grammar_repeat(grammar, digit, 0, places - at);
    RuleId decimals = grammar_repeat(grammar, digit, 1, places - WHOLE_DIGITS);
    return grammar_then(grammar, grammar_repeat(grammar, digit, WHOLE_DIGITS - at, WHOLE_DIGITS - at),
                        grammar_optional(grammar, grammar_between(grammar, ".", decimals, "")));
}

/* The digits from the place `at` on. A bound is NULL once the digits before differ from it.
 * NOLINTNEXTLINE(misc-no-recursion): each call is one place further. */
static RuleId digits_rule(Grammar *grammar, const char *low, const char *high, uint32_t at, uint32_t places) {
    if (at == places || (!low && !high))
        return any_digits(grammar, at, places);
    uint32_t least = low ? (uint32_t)low[at] : '0', most = high ? (uint32_t)high[at] : '9';
    RuleId any = RULE_NOTHING;
    for (uint32_t first = least, last; first <= most; first = last + 1) {
        const char *next_low = first == least ? low : NULL, *next_high = first == most ? high : NULL;
        last = next_low || next_high ? first : most - (high != NULL);
        bool is_leading_zero = next_low && at + 1 < WHOLE_DIGITS && strspn(low, "0") > at;
        RuleId digit = is_leading_zero ? RULE_EMPTY : grammar_byte(grammar, first, last),
               rest = digits_rule(grammar, next_low, next_high, at + 1, places);
        any = grammar_either(grammar, any, grammar_then(grammar, digit, rest));
    }
    if (at == WHOLE_DIGITS)
        any = grammar_between(grammar, ".", any, "");
    bool may_end = at >= WHOLE_DIGITS && (!low || !low[at + strspn(low + at, "0")]);
    return may_end ? grammar_optional(grammar, any) : any;
}

/* `min` is not negative. */
static RuleId magnitudes_rule(Grammar *grammar, double min, double max, int decimals) {
    max = fmin(max, LARGEST);
    if (min > max)
        return RULE_NOTHING;
    Bound low = bound_of(min, decimals, 1), high = bound_of(max, decimals, -1);
    if (strcmp(low.digits, high.digits) > 0)
        return RULE_NOTHING;
    return digits_rule(grammar, low.digits, high.digits, 0, WHOLE_DIGITS + (uint32_t)decimals);
}

RuleId numbers_rule(Grammar *grammar, double min, double max, bool whole) {
    if (!whole && min == -INFINITY && max == INFINITY)
        return pattern_rule(grammar, "^-?(0|[1-9]\\d{0,15})(\\.\\d{1,17})?([eE][-+]?\\d{1,2})?$", ANY_COUNT,
                            SPELL_RAW);
    int decimals = whole ? 0 : DECIMALS;
    RuleId negative = magnitudes_rule(grammar, fmax(-max, pow(10, -decimals)), -min, decimals);
    return grammar_either(grammar, grammar_between(grammar, "-", negative, ""),
                          magnitudes_rule(grammar, fmax(min, 0), max, decimals));
}
