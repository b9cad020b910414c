#include "harness/explain/logs/log_pattern.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

/* No real count, size in MiB or time in ms is larger. */
#define LARGEST_VALUE 1e9

#define DECIMAL "(?>(?:\\d{1,3}(?:['\\x20]\\d{3}(?!\\d))+|\\d+)(?:[.,]\\d+)*)"

/* patterns/README.md says what each placeholder matches. */
static const struct {
    const char *name, *regex;
} PLACEHOLDERS[] = {
    {" ", "\\s*+"},
    {"{count}", "(?<count>(?>\\d{1,3}(?:[.,'\\x20]\\d{3}(?!\\d))+|\\d+))"},
    {"{real}", "(?<real>" DECIMAL "|[-+]?(?i:inf|nan)(?:\\(ind\\))?)"},
    {"{size}", "(?<real>" DECIMAL ")\\s*+(?<unit>[MG]i?B|KiB|B)"},
    {"{word}", "(?<word>[^\\s\"',)]{1,63}+)"},
    {"{skip}", "(?s:.{0,320}?)"}, /* the limit allows for Ollama's long description of a GPU */
};

/* Adds the regular expression for the start of `text`, and returns the rest of `text`. */
static const char *expand_next(Buf *out, const char *text) {
    for (size_t i = 0; i < COUNT_OF(PLACEHOLDERS); i++) {
        const char *rest = text_after(text, PLACEHOLDERS[i].name);
        if (rest) {
            buf_puts(out, PLACEHOLDERS[i].regex);
            return rest;
        }
    }
    buf_putc(out, *text);
    return text + 1;
}

static Regex *compiled_regex(LogPattern *pattern) {
    if (!pattern->compiled.pattern) {
        Buf expanded = {0};
        buf_puts(&expanded, "(?J)"); /* this lets groups share a name */
        for (const char *at = pattern->regex; *at;)
            at = expand_next(&expanded, at);
        pattern->compiled.pattern = buf_take(&expanded);
    }
    return &pattern->compiled;
}

/* Engines always print a fraction, so the last point or comma is the decimal separator, unless the same
 * character also came earlier, as in 1,234,567. */
static const char *decimal_separator(RegexGroup number) {
    for (const char *at = number.start + number.length - 1; at > number.start; at--)
        if (*at == '.' || *at == ',')
            return memchr(number.start, *at, (size_t)(at - number.start)) ? NULL : at;
    return NULL;
}

/* `separator` points to the decimal separator, or is NULL. */
static double number_value(RegexGroup number, const char *separator) {
    if (!isdigit((unsigned char)*number.start))
        return NAN;
    Buf plain = {0};
    for (const char *at = number.start; at < number.start + number.length; at++)
        if (at == separator)
            buf_putc(&plain, '.');
        else if (isdigit((unsigned char)*at))
            buf_putc(&plain, *at);
    double value = strtod(buf_text(&plain), NULL);
    buf_release(&plain);
    return value;
}

/* Engines write MB and GB for MiB and GiB. */
static double mib_per_unit(const char *unit) {
    switch (*unit) {
    case 'G':
        return 1024;
    case 'M':
        return 1;
    case 'K':
        return 1.0 / 1024;
    default:
        return 1.0 / 1024 / 1024;
    }
}

/* Fills the match from the groups. The name of each group in the pattern tells how to read it. */
static LogMatch read_groups(const LogPattern *pattern, const RegexMatch *found) {
    const RegexGroup *group = found->groups;
    LogMatch match = {.pattern = pattern, .start = group->start, .end = group->start + group->length};
    size_t count = 0;
    for (const char *name = strstr(pattern->compiled.pattern, "(?<"); name; name = strstr(name + 1, "(?<")) {
        if (text_after(name, "(?<word>")) {
            group++;
            size_t length = MIN(group->length, sizeof match.word - 1);
            memcpy(match.word, group->start, length);
            match.word[utf8_valid_length(match.word, length)] = '\0';
            match.word_start = group->start;
        } else if (text_after(name, "(?<unit>") && count) {
            group++;
            match.values[count - 1] *= mib_per_unit(group->start);
        } else if (text_after(name, "(?<count>") || text_after(name, "(?<real>")) {
            group++;
            const char *separator = text_after(name, "(?<real>") ? decimal_separator(*group) : NULL;
            if (count < COUNT_OF(match.values))
                match.values[count++] = number_value(*group, separator);
            match.ends_with_number = group->start + group->length == match.end;
        }
    }
    return match;
}

bool log_pattern_match(LogPattern *pattern, const char *at, const char *end, LogMatch *match) {
    RegexMatch found;
    if (!regex_match_at(compiled_regex(pattern), at, (size_t)(end - at), 0, &found))
        return false;
    *match = read_groups(pattern, &found);
    return true;
}

static bool has_plausible_numbers(const LogMatch *match) {
    for (size_t i = 0; i < COUNT_OF(match->values); i++)
        if (match->values[i] > LARGEST_VALUE)
            return false;
    if (!match->ends_with_number)
        return true;
    /* A number at the very end of the text may have been cut, and one with an exponent was read in part. */
    const char *next = match->end;
    bool exponent = next[0] == 'e' && (isdigit((unsigned char)next[1]) || next[1] == '+' || next[1] == '-');
    return *next && !exponent;
}

/* Whether a quantifier after this character of a regular expression lets it be absent. */
static bool is_optional(const char *character) {
    return character[1] == '?' || character[1] == '*' ||
           (character[1] == '{' && isdigit((unsigned char)character[2]));
}

/* Adds the literal text at the start of `regex`, and returns where it ends. */
static const char *add_literal(Buf *literal, const char *regex) {
    for (;; regex++) {
        bool escaped = *regex == '\\' && ispunct((unsigned char)regex[1]);
        const char *character = escaped ? regex + 1 : regex;
        if ((!escaped && strchr("\\([.|^${", *regex)) || is_optional(character))
            return regex;
        buf_putc(literal, *character);
        regex = character;
    }
}

char *log_pattern_literal(const LogPattern *pattern) {
    Buf literal = {0};
    for (const char *at = pattern->regex; at;) {
        at = add_literal(&literal, at);
        at = text_after(at, "{count}") ? text_after(at, "{count}") : text_after(at, "{real}");
    }
    return buf_take(&literal);
}

/* Whether the text has each word that the pattern starts with. Compiling a pattern takes far longer than
 * searching a short log, and most patterns are for other engines. */
static bool may_occur(const LogPattern *pattern, const char *text) {
    Buf literal = {0};
    add_literal(&literal, pattern->regex);
    bool occurs = true;
    for (char *rest = literal.data; occurs && rest;)
        occurs = strstr(text, strsep(&rest, " ")) != NULL;
    buf_release(&literal);
    return occurs;
}

static int by_position(const void *a, const void *b) {
    const LogMatch *first = a, *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return first->pattern < second->pattern ? -1 : 1;
}

LogMatch *log_patterns_find(LogPatterns patterns, const char *text, size_t *count) {
    LogMatch *matches = NULL;
    size_t length = strlen(text);
    *count = 0;
    for (LogPattern *pattern = patterns.items; pattern < patterns.items + patterns.count; pattern++) {
        if (!may_occur(pattern, text))
            continue;
        RegexMatch found;
        for (size_t from = 0; regex_find(compiled_regex(pattern), text, length, from, &found);
             from = found.start + 1) {
            LogMatch match = read_groups(pattern, &found);
            if (has_plausible_numbers(&match))
                *PUSH(matches, *count) = match;
        }
    }
    if (matches)
        qsort(matches, *count, sizeof *matches, by_position);
    return matches;
}
