#include "engine/grammar/json_strings.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

enum { LONGEST_EXCLUDED = 256 };

#define LEAP_YEAR "(\\d\\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
#define DATE                                                                                                 \
    "(([1-9]\\d{3})-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"     \
    "|" LEAP_YEAR "-02-29)"
#define HOUR_AND_MINUTE "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME HOUR_AND_MINUTE ":[0-5]\\d(\\.\\d{1,9})?(Z|[-+]" HOUR_AND_MINUTE ")"
#define CLOCK_DURATION "T(\\d{1,9}H(\\d{1,9}M(\\d{1,9}S)?)?|\\d{1,9}M(\\d{1,9}S)?|\\d{1,9}S)"
#define DATE_DURATION "(\\d{1,9}Y(\\d{1,9}M(\\d{1,9}D)?)?|\\d{1,9}M(\\d{1,9}D)?|\\d{1,9}D)"
#define HEX "[0-9a-fA-F]"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define LABEL "[a-zA-Z0-9]([-a-zA-Z0-9]{0,30}[a-zA-Z0-9])?"
#define URI_CHARACTER "([-\\w.~!$&'()*+,;=:@/?]|%" HEX HEX ")"

/* Each pattern matches the usual forms of its format, and nothing that is not valid. */
static const struct {
    const char *name, *pattern;
} FORMATS[] = {
    {"date", "^" DATE "$"},
    {"time", "^" TIME "$"},
    {"date-time", "^" DATE "T" TIME "$"},
    {"duration", "^P(" DATE_DURATION "(" CLOCK_DURATION ")?|" CLOCK_DURATION "|\\d{1,9}W)$"},
    {"uuid", "^" HEX "{8}(-" HEX "{4}){3}-" HEX "{12}$"},
    {"ipv4", "^" OCTET "(\\." OCTET "){3}$"},
    {"ipv6", "^" HEX "{1,4}(:" HEX "{1,4}){7}$"},
    {"hostname", "^" LABEL "(\\." LABEL "){0,4}$"},
    {"email", "^[-\\w+]{1,20}(\\.[-\\w+]{1,20}){0,2}@" LABEL "(\\." LABEL "){1,3}$"},
    {"uri", "^[a-z]{2,10}://" LABEL "(\\." LABEL "){0,4}(:\\d{1,4})?([/?]" URI_CHARACTER
            "{0,400})?(#" URI_CHARACTER "{0,100})?$"},
};

RuleId string_character_rule(Grammar *grammar) {
    /* A \u may be neither NUL nor half of a surrogate pair. */
    static const char PATTERN[] =
        "^([^\"\\\\\\x00-\\x1f]|\\\\([\"\\\\/bfnrt]|u(000[1-9a-fA-F]|00[1-9a-fA-F]" HEX "|0[1-9a-fA-F]" HEX
        "{2}|[1-9a-cefA-CEF]" HEX "{3}|[dD][0-7]" HEX "{2}|[dD][89abAB]" HEX "{2}\\\\u[dD][c-fC-F]" HEX
        "{2})))$";
    return pattern_rule(grammar, PATTERN, ANY_COUNT, SPELL_RAW);
}

static RuleId free_text(Grammar *grammar, RuleId character, CountRange length) {
    RuleId text = grammar_repeat(grammar, character, length.min, length.max);
    grammar->rules[text].is_free_text = text != RULE_NOTHING;
    return text;
}

static const char *pattern_of_format(Grammar *grammar, const char *format) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (text_equal(format, FORMATS[i].name))
            return FORMATS[i].pattern;
    if (format)
        grammar_fail(grammar, "this engine does not enforce the \"format\" '%.100s'", format);
    return NULL;
}

RuleId string_rule(const Conjunction *all, RuleId character) {
    Grammar *grammar = all->grammar;
    const char *pattern = NULL;
    for (size_t i = 0; i < 2 * all->count; i++) {
        const cJSON *schema = all->schemas[i / 2];
        const char *own =
            i % 2 ? pattern_of_format(grammar, json_text(schema, "format")) : json_text(schema, "pattern");
        if (own && pattern && !text_equal(own, pattern))
            return grammar_fail(grammar,
                                "this engine enforces only one \"pattern\" or \"format\" on a string");
        pattern = own ? own : pattern;
    }
    CountRange length = conjunction_counts(all, "minLength", "maxLength");
    RuleId text = pattern ? pattern_rule(grammar, pattern, length, SPELL_IN_STRING)
                          : free_text(grammar, character, length);
    return grammar_between(grammar, "\"", text, "\"");
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What may follow the first `depth` bytes, which the sorted `names` have in common. The text must end where
 * no name does, or go on with a character that no name has there, and then with `rest`.
 * NOLINTNEXTLINE(misc-no-recursion): LONGEST_EXCLUDED limits it. */
static RuleId other_ending(Grammar *grammar, char *const *names, size_t count, size_t depth, RuleId rest) {
    if (depth > LONGEST_EXCLUDED)
        return grammar_fail(grammar, "a name beside \"additionalProperties\" has over %d bytes",
                            LONGEST_EXCLUDED);
    size_t ended = !names[0][depth];
    RuleId any = ended ? RULE_NOTHING : RULE_EMPTY;
    CharacterSet taken = {0};
    for (size_t first = ended, end; first < count && grammar_spend(grammar, 1); first = end) {
        const char *at = names[first] + depth;
        uint32_t next = 0;
        size_t size = utf8_next(at, strlen(at), &next);
        for (end = first; end < count && strncmp(names[end] + depth, at, size) == 0;)
            end++;
        characters_add(&taken, next, next);
        RuleId same = characters_range_rule(grammar, next, next, SPELL_IN_STRING),
               ending = other_ending(grammar, names + first, end - first, depth + size, rest);
        any = grammar_either(grammar, any, grammar_then(grammar, same, ending));
    }
    /* Leaving out the control characters makes each of these many rules far smaller. */
    characters_add(&taken, 0, ' ' - 1);
    characters_invert(&taken);
    RuleId different = characters_take_rule(&taken, grammar, SPELL_IN_STRING);
    return grammar_either(grammar, any, grammar_then(grammar, different, rest));
}

RuleId string_other_rule(Grammar *grammar, const Strings *excluded, RuleId character) {
    RuleId text = free_text(grammar, character, ANY_COUNT);
    if (excluded->count) {
        Strings sorted = {0};
        strings_add_all(&sorted, excluded);
        qsort(sorted.items, sorted.count, sizeof *sorted.items, by_text);
        text = other_ending(grammar, sorted.items, sorted.count, 0, text);
        strings_release(&sorted);
    }
    return grammar_between(grammar, "\"", text, "\"");
}
