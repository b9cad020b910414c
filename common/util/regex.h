/* Regular expressions, in the syntax of PCRE2, for patterns that are written in the source.
 *
 *     static Regex load_time = {.pattern = "load time\\s*=\\s*(\\d+) ms"};
 *     RegexMatch match;
 *     for (size_t from = 0; regex_find(&load_time, text, length, from, &match); from = match.end)
 *         use(match.groups[1].start, match.groups[1].length);
 *
 * Patterns match bytes, so the text need not be valid UTF-8, and a non-ASCII character in a pattern matches
 * its UTF-8 bytes (do not put one inside [...]). Options go in the pattern, such as (?i) and (?m). Only LF
 * ends a line. One Regex must not be used by two threads at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { REGEX_MOST_GROUPS = 16 }; /* including group 0 */

/* Initialise it as {.pattern = "..."}. The pattern is compiled at its first use and then kept, so a Regex is
 * usually static. A pattern that does not compile is a bug, and aborts the program. */
typedef struct {
    const char *pattern;
    /* Match characters and not bytes, and read \uXXXX, as the patterns of a JSON schema do. */
    bool unicode;
    struct CompiledRegex *compiled;
} Regex;

/* A part of the searched text, without a final NUL. `start` is NULL if the group took no part in the
 * match. */
typedef struct {
    const char *start;
    size_t length;
} RegexGroup;

typedef struct {
    size_t start, end;                    /* the offsets of the whole match in the text */
    RegexGroup groups[REGEX_MOST_GROUPS]; /* group 0 is the whole match */
} RegexMatch;

/* Finds the first match that starts at or after offset `from`. Lookbehind, \b and ^ see the text before
 * `from`. `match` may be NULL. A search that exceeds PCRE2's limits on backtracking finds nothing. */
bool regex_find(Regex *regex, const char *text, size_t length, size_t from, RegexMatch *match);
/* Like regex_find, for a match that starts exactly at offset `at`. */
bool regex_match_at(Regex *regex, const char *text, size_t length, size_t at, RegexMatch *match);
/* Like regex_find, for all of a text that ends with a NUL. */
bool regex_search(Regex *regex, const char *text, RegexMatch *match);
/* Returns a copy of `text`, to be freed, with `replacement` in place of every match. The replacement is
 * literal. */
char *regex_replace(Regex *regex, const char *text, const char *replacement);
/* Returns a copy of a group's text, to be freed, or NULL if the group took no part in the match. */
char *regex_group_copy(const RegexMatch *match, size_t group);
/* Whether a pattern that comes from a user compiles. Only then may it be searched with. */
bool regex_is_valid(const Regex *regex);
/* Frees the compiled form of a Regex that is not static. The pattern stays the caller's. */
void regex_release(Regex *regex);
