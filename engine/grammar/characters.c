#include "engine/grammar/characters.h"

#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"

enum { FIRST_SURROGATE = 0xD800, LAST_SURROGATE = 0xDFFF };

void characters_add(CharacterSet *set, uint32_t first, uint32_t last) {
    *PUSH(set->ranges, set->count) = (CharacterRange){first, last};
}

static int by_first(const void *a, const void *b) {
    uint32_t left = ((const CharacterRange *)a)->first, right = ((const CharacterRange *)b)->first;
    return (left > right) - (left < right);
}

void characters_invert(CharacterSet *set) {
    CharacterSet others = {0};
    characters_add(set, LAST_CHARACTER + 1, LAST_CHARACTER + 1);
    qsort(set->ranges, set->count, sizeof *set->ranges, by_first);
    uint32_t next = 0;
    for (const CharacterRange *range = set->ranges; range < set->ranges + set->count; range++) {
        if (range->first > next)
            characters_add(&others, next, range->first - 1);
        next = MAX(next, range->last + 1);
    }
    free(set->ranges);
    *set = others;
}

/* Returns the last character of the range's first part, within which each byte varies independently. */
static uint32_t end_of_part(uint32_t first, uint32_t last) {
    static const uint32_t ENDS[] = {0x7F, 0x7FF, FIRST_SURROGATE - 1, LAST_SURROGATE, 0xFFFF};
    for (size_t i = 0; i < COUNT_OF(ENDS); i++)
        if (first <= ENDS[i])
            last = MIN(last, ENDS[i]);
    for (uint32_t low = 0x3F; last > 0x7F && (first | low) < last; low = low << 6 | 0x3F) {
        if (first & low)
            return first | low;
        if ((last & low) != low)
            last = (last & ~low) - 1;
    }
    return last;
}

static RuleId utf8_rule(Grammar *grammar, uint32_t first, uint32_t last) {
    RuleId any = RULE_NOTHING;
    Buf ends = {0};
    for (uint32_t end; first <= last; first = end + 1) {
        end = end_of_part(first, last);
        if (first >= FIRST_SURROGATE && first <= LAST_SURROGATE)
            continue;
        buf_clear(&ends);
        utf8_encode(&ends, first);
        utf8_encode(&ends, end);
        const uint8_t *bytes = (const uint8_t *)ends.data;
        RuleId part = RULE_EMPTY;
        for (size_t size = ends.length / 2, at = size; at--;)
            part = grammar_then(grammar, grammar_byte(grammar, bytes[at], bytes[size + at]), part);
        any = grammar_either(grammar, any, part);
    }
    buf_release(&ends);
    return any;
}

/* What follows the backslash. */
static RuleId escape_rule(Grammar *grammar, uint32_t character) {
    static const char ESCAPED[] = "\"\\\b\f\n\r\t", LETTERS[] = "\"\\bfnrt";
    const char *known = strchr(ESCAPED, (int)character);
    char text[16] = {0};
    if (known)
        *text = LETTERS[known - ESCAPED];
    else
        snprintf(text, sizeof text, "u%04x", character);
    return grammar_literal(grammar, text);
}

RuleId characters_range_rule(Grammar *grammar, uint32_t first, uint32_t last, Spelling spelling) {
    if (spelling == SPELL_RAW)
        return utf8_rule(grammar, first, last);
    RuleId plain = RULE_NOTHING, escapes = RULE_NOTHING;
    first = MAX(first, 1);
    for (uint32_t at = first; at <= MIN(last, '\\'); at++)
        if (at < ' ' || at == '"' || at == '\\') {
            escapes = grammar_either(grammar, escapes, escape_rule(grammar, at));
            plain = grammar_either(grammar, plain, utf8_rule(grammar, first, at - 1));
            first = at + 1;
        }
    plain = grammar_either(grammar, plain, utf8_rule(grammar, first, last));
    return escapes ? grammar_either(grammar, plain, grammar_between(grammar, "\\", escapes, "")) : plain;
}

RuleId characters_take_rule(CharacterSet *set, Grammar *grammar, Spelling spelling) {
    RuleId any = RULE_NOTHING;
    for (size_t i = 0; i < set->count && grammar_spend(grammar, 1); i++) {
        RuleId range = characters_range_rule(grammar, set->ranges[i].first, set->ranges[i].last, spelling);
        any = grammar_either(grammar, any, range);
    }
    free(set->ranges);
    *set = (CharacterSet){0};
    return any;
}
