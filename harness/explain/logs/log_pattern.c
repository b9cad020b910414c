#include "harness/explain/logs/log_pattern.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* No real count, size in MiB or time in ms is larger. */
#define LARGEST_VALUE 1e9

static Regex *compiled_regex(LogPattern *pattern) {
    if (!pattern->compiled.pattern) {
        static Regex space = {.pattern = " "};
        char *spaced = regex_replace(&space, pattern->regex, "\\s*+");
        pattern->compiled.pattern = xprintf("(?J)%s", spaced); /* (?J) lets groups share a name */
        free(spaced);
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
    for (const char *name = strstr(pattern->regex, "(?<"); name; name = strstr(name + 1, "(?<")) {
        if (text_after(name, "(?<word>")) {
            group++;
            size_t length = MIN(group->length, sizeof match.word - 1);
            memcpy(match.word, group->start, length);
            match.word[length] = '\0';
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
    return character[1] == '?' || character[1] == '*' || character[1] == '{';
}

char *log_pattern_literal(const LogPattern *pattern) {
    Buf literal = {0};
    for (const char *at = pattern->regex; *at;) {
        if (text_after(at, COUNT)) {
            at += strlen(COUNT);
        } else if (text_after(at, REAL)) {
            at += strlen(REAL);
        } else if (*at == '\\' && ispunct((unsigned char)at[1])) {
            buf_putc(&literal, at[1]);
            at += 2;
        } else if (!strchr("\\([.|^$", *at) && !is_optional(at)) {
            buf_putc(&literal, *at++);
        } else {
            break;
        }
    }
    return buf_take(&literal);
}

/* Whether the text has the pattern's first word. Compiling a pattern takes far longer than searching a short
 * log, and most patterns are for other engines. */
static bool may_occur(const LogPattern *pattern, const char *text) {
    size_t length = strcspn(pattern->regex, " \\([.|^$?*+{");
    if (length && is_optional(pattern->regex + length - 1))
        length--;
    char *first_word = xstrndup(pattern->regex, length);
    bool occurs = strstr(text, first_word) != NULL;
    free(first_word);
    return occurs;
}

static int by_position(const void *a, const void *b) {
    const LogMatch *first = a, *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return first->pattern_rank < second->pattern_rank ? -1 : 1;
}

LogMatch *log_patterns_find(const LogFormat *const *formats, const char *text, size_t *count) {
    LogMatch *matches = NULL;
    size_t length = strlen(text), rank = 0;
    *count = 0;
    for (; *formats; formats++)
        for (LogPattern *pattern = (*formats)->patterns; pattern->regex; pattern++, rank++) {
            if (!may_occur(pattern, text))
                continue;
            RegexMatch found;
            for (size_t from = 0; regex_find(compiled_regex(pattern), text, length, from, &found);
                 from = found.start + 1) {
                LogMatch match = read_groups(pattern, &found);
                match.format = *formats;
                match.pattern_rank = rank;
                if (has_plausible_numbers(&match))
                    *PUSH(matches, *count) = match;
            }
        }
    if (matches)
        qsort(matches, *count, sizeof *matches, by_position);
    return matches;
}
