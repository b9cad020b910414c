/* A parser by recursive descent. It tracks the lengths that each piece can have. */
#include "engine/grammar/pattern.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "engine/grammar/automaton.h"

enum { DEEPEST_GROUP = 50, NOT_ONE_CHARACTER = LAST_CHARACTER + 1 };
/* The work of mapping an automaton's memory, and of finding the transitions of one state. */
enum { AUTOMATON_WORK = 10000, STATE_WORK = 50 };

typedef struct {
    Grammar *grammar;
    const char *pattern, *at;
    Spelling spelling;
    size_t depth;
} PatternParser;

typedef struct {
    RuleId rule;
    CountRange length;
    RuleId character; /* if the piece is one character or a repeat of one, the rule for that */
} Piece;

static void refuse(PatternParser *parser, const char *what) {
    grammar_fail(parser->grammar, "the \"pattern\" '%.100s' has %s", parser->pattern, what);
    parser->at += strlen(parser->at);
}

static bool take(PatternParser *parser, const char *text) {
    const char *after = text_after(parser->at, text);
    parser->at = after ? after : parser->at;
    return after;
}

static uint32_t limited(uint64_t count) {
    return (uint32_t)MIN(count, NO_LIMIT);
}

static uint32_t take_character(PatternParser *parser) {
    uint32_t character = 0;
    if (*parser->at)
        parser->at += utf8_next(parser->at, strnlen(parser->at, 4), &character);
    else
        refuse(parser, "an unfinished end");
    return character;
}

static uint32_t take_hex(PatternParser *parser, size_t digits) {
    char text[5] = {0};
    for (size_t i = 0; i < digits && isxdigit((unsigned char)*parser->at); i++)
        text[i] = *parser->at++;
    if (!text[digits - 1])
        refuse(parser, "an escape with too few digits");
    return (uint32_t)strtoul(text, NULL, 16);
}

/* Adds \d, \w or \s, or for a capital letter all other characters. */
static void add_named_class(CharacterSet *set, int letter) {
    static const CharacterRange WORD[] = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}},
                                SPACE[] = {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},
                                           {0x1680, 0x1680}, {0x2000, 0x200A}, {0x2028, 0x2029},
                                           {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000},
                                           {0xFEFF, 0xFEFF}};
    bool is_space = tolower(letter) == 's';
    const CharacterRange *ranges = is_space ? SPACE : WORD;
    size_t count = is_space ? COUNT_OF(SPACE) : COUNT_OF(WORD);
    CharacterSet named = {0};
    for (size_t i = 0; i < (tolower(letter) == 'd' ? 1 : count); i++)
        characters_add(&named, ranges[i].first, ranges[i].last);
    if (isupper(letter))
        characters_invert(&named);
    for (size_t i = 0; i < named.count; i++)
        characters_add(set, named.ranges[i].first, named.ranges[i].last);
    free(named.ranges);
}

/* Returns a character, which may be escaped. A class such as \d is added to `set` instead. */
static uint32_t take_member(PatternParser *parser, CharacterSet *set) {
    static const char LETTERS[] = "tnvfr";
    bool escaped = take(parser, "\\");
    uint32_t character = take_character(parser);
    if (!escaped || character > 0x7F || !isalnum((int)character))
        return character;
    if (character == 'x' || character == 'u')
        return take_hex(parser, character == 'x' ? 2 : 4);
    const char *control = strchr(LETTERS, (int)character);
    if (control)
        return '\t' + (uint32_t)(control - LETTERS);
    if (strchr("dDwWsS", (int)character))
        add_named_class(set, (int)character);
    else
        refuse(parser, "an escape that is not supported, such as \\b, \\p or a back reference");
    return NOT_ONE_CHARACTER;
}

static void take_range(PatternParser *parser, CharacterSet *set, bool in_class) {
    uint32_t first = take_member(parser, set), last = first;
    if (first == NOT_ONE_CHARACTER)
        return;
    if (in_class && !text_after(parser->at, "-]") && take(parser, "-"))
        last = take_member(parser, set);
    if (last < first || last == NOT_ONE_CHARACTER)
        refuse(parser, "a range that is not valid");
    else
        characters_add(set, first, last);
}

static Piece take_set(PatternParser *parser) {
    CharacterSet set = {0};
    bool inverted = take(parser, ".");
    if (inverted) {
        characters_add(&set, '\n', '\n');
        characters_add(&set, '\r', '\r');
        characters_add(&set, 0x2028, 0x2029);
    } else if (take(parser, "[")) {
        inverted = take(parser, "^");
        while (!take(parser, "]") && grammar_spend(parser->grammar, 100))
            take_range(parser, &set, true);
    } else {
        take_range(parser, &set, false);
    }
    if (inverted)
        characters_invert(&set);
    RuleId rule = characters_take_rule(&set, parser->grammar, parser->spelling);
    return (Piece){rule, {1, 1}, rule};
}

static uint32_t take_count(PatternParser *parser, uint32_t fallback) {
    if (!isdigit((unsigned char)*parser->at))
        return fallback;
    char *end = NULL;
    uint32_t count = limited(strtoull(parser->at, &end, 10));
    parser->at = end;
    return count;
}

static bool take_quantifier(PatternParser *parser, CountRange *times) {
    if (take(parser, "{")) {
        times->min = take_count(parser, NO_LIMIT);
        times->max = take(parser, ",") ? take_count(parser, NO_LIMIT) : times->min;
        if (!take(parser, "}") || times->min == NO_LIMIT || times->min > times->max)
            refuse(parser, "a count in braces that is not valid");
    } else if (*parser->at && strchr("*+?", *parser->at)) {
        *times = (CountRange){*parser->at == '+', *parser->at == '?' ? 1 : NO_LIMIT};
        parser->at++;
    } else {
        return false;
    }
    /* A lazy repeat matches the same texts. */
    take(parser, "?");
    return true;
}

static Piece repeated(Grammar *grammar, Piece piece, CountRange times) {
    CountRange length = {limited((uint64_t)piece.length.min * times.min),
                         limited((uint64_t)piece.length.max * times.max)};
    return (Piece){grammar_repeat(grammar, piece.rule, times.min, times.max), length, piece.character};
}

static Piece joined(Grammar *grammar, Piece first, Piece second) {
    return (Piece){.rule = grammar_then(grammar, first.rule, second.rule),
                   .length = {limited((uint64_t)first.length.min + second.length.min),
                              limited((uint64_t)first.length.max + second.length.max)}};
}

static bool has_piece(const PatternParser *parser) {
    return !strchr("|)", *parser->at) && grammar_spend(parser->grammar, 1);
}

/* NOLINTBEGIN(misc-no-recursion): DEEPEST_GROUP limits it. */

static Piece take_piece(PatternParser *parser);

static Piece take_group(PatternParser *parser) {
    if (!take(parser, "?:") && take(parser, "?"))
        refuse(parser, "lookaround, flags or a named group, which are not supported");
    if (++parser->depth > DEEPEST_GROUP)
        refuse(parser, "groups that are nested too deep");
    Piece any = {.rule = RULE_NOTHING, .length = {NO_LIMIT, 0}};
    do {
        Piece branch = {.rule = RULE_EMPTY};
        while (has_piece(parser))
            branch = joined(parser->grammar, branch, take_piece(parser));
        any.rule = grammar_either(parser->grammar, any.rule, branch.rule);
        any.length.min = MIN(any.length.min, branch.length.min);
        any.length.max = MAX(any.length.max, branch.length.max);
    } while (take(parser, "|"));
    if (!take(parser, ")"))
        refuse(parser, "a group that is not closed");
    parser->depth--;
    return any;
}

static Piece take_piece(PatternParser *parser) {
    if (strchr("^$", *parser->at))
        refuse(parser, "an anchor that is not at one of its ends, which is not supported");
    else if (strchr("*+?{", *parser->at))
        refuse(parser, "a repeat of nothing");
    Piece piece = take(parser, "(") ? take_group(parser) : take_set(parser);
    CountRange times;
    return take_quantifier(parser, &times) ? repeated(parser->grammar, piece, times) : piece;
}

/* NOLINTEND(misc-no-recursion) */

static Piece join_all(Grammar *grammar, const Piece *pieces, size_t first, size_t end) {
    Piece all = {.rule = RULE_EMPTY};
    for (size_t i = first; i < end; i++)
        all = joined(grammar, all, pieces[i]);
    return all;
}

static uint32_t width_of(const Piece *piece) {
    return piece->character ? piece->length.max - piece->length.min : 0;
}

static RuleId join_within(PatternParser *parser, const Piece *pieces, size_t count, CountRange length) {
    Grammar *grammar = parser->grammar;
    size_t widest = 0;
    for (size_t i = 1; i < count; i++)
        widest = width_of(&pieces[i]) > width_of(&pieces[widest]) ? i : widest;
    Piece before = join_all(grammar, pieces, 0, widest), after = join_all(grammar, pieces, widest + 1, count),
          middle = pieces[widest];
    CountRange others = joined(grammar, before, after).length, times = middle.length;
    times.min = MAX(times.min, length.min - MIN(length.min, others.min));
    if (length.max != NO_LIMIT)
        times.max = MIN(times.max, length.max - MIN(length.max, others.max));
    bool narrows = times.min != middle.length.min || times.max != middle.length.max;
    if (others.max > length.max || times.min > times.max || (narrows && !middle.character))
        refuse(parser, "no repeat of one character by which \"minLength\" and \"maxLength\" can be kept");
    if (narrows)
        middle.rule = grammar_repeat(grammar, middle.character, times.min, times.max);
    return grammar_then(grammar, grammar_then(grammar, before.rule, middle.rule), after.rule);
}

static Piece open_end(PatternParser *parser, bool is_anchored) {
    if (is_anchored)
        return (Piece){.rule = RULE_EMPTY};
    RuleId any = characters_range_rule(parser->grammar, 0, LAST_CHARACTER, parser->spelling);
    return repeated(parser->grammar, (Piece){any, {1, 1}, any}, ANY_COUNT);
}

static RuleId take_outer_branch(PatternParser *parser, CountRange length) {
    Piece *pieces = NULL;
    size_t count = 0;
    *PUSH(pieces, count) = open_end(parser, take(parser, "^"));
    while (has_piece(parser) && !(*parser->at == '$' && strchr("|", parser->at[1])))
        *PUSH(pieces, count) = take_piece(parser);
    *PUSH(pieces, count) = open_end(parser, take(parser, "$"));
    RuleId rule = join_within(parser, pieces, count, length);
    free(pieces);
    return rule;
}

RuleId pattern_rule(Grammar *grammar, const char *pattern, CountRange length, Spelling spelling) {
    PatternParser parser = {grammar, pattern, pattern, spelling, 0};
    RuleId any = RULE_NOTHING;
    do {
        any = grammar_either(grammar, any, take_outer_branch(&parser, length));
    } while (grammar_spend(grammar, 1) && take(&parser, "|"));
    if (*parser.at)
        refuse(&parser, "a ')' that closes no group");
    return any;
}

static bool root_matches(Grammar *grammar, const char *text) {
    Automaton automaton;
    StateId state = DEAD_STATE;
    Error err;
    if (!automaton_init(&automaton, grammar, &state, &err))
        grammar_fail(grammar, "%s", err.message);
    for (; *text && state && grammar_spend(grammar, STATE_WORK + automaton.work); text++) {
        automaton_trim(&automaton, &state);
        state = automaton_next(&automaton, state, (uint8_t)*text);
    }
    bool matches = state && automaton_state(&automaton, state)->accepts;
    if (automaton.has_overflowed)
        grammar_fail(grammar, "a \"pattern\" is too ambiguous to follow");
    grammar_spend(grammar, AUTOMATON_WORK + automaton.work);
    automaton_release(&automaton);
    return matches;
}

bool pattern_matches(Grammar *grammar, const char *pattern, const char *text) {
    Grammar own;
    grammar_init(&own);
    own.work = grammar->work;
    bool matches = grammar_finish(&own, pattern_rule(&own, pattern, ANY_COUNT, SPELL_RAW), &(Error){0}) &&
                   root_matches(&own, text);
    grammar->work = own.work;
    if (own.failure)
        grammar_fail(grammar, "%s", own.failure);
    grammar_release(&own);
    return matches;
}
