#include "harness/explain/logs/log_pattern.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "harness/explain/logs/log_pattern_index.h"
#include "results/text/scan.h"

/* Ollama's description of a GPU is the longest stretch that a pattern skips. */
enum { LONGEST_GAP = 320, LONGEST_PIECE = 96 };
/* No count, size in MiB or time in ms is larger. */
#define LARGEST_VALUE 1e9

static const char *match_size(const char *at, double *mib) {
    static const struct {
        const char *pattern;
        double mib;
    } UNITS[] = {{"# MiB", 1},   {"# MB", 1},        {"# GiB", 1024},
                 {"# GB", 1024}, {"# KiB", 0x1p-10}, {"# B", 0x1p-20}};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        const char *end = scan(at, UNITS[i].pattern, mib);
        if (end) {
            *mib *= UNITS[i].mib;
            return *mib >= 0 ? end : NULL;
        }
    }
    return NULL;
}

static const char *match_word(const char *at, LogMatch *match) {
    size_t length = 0;
    for (; length + 1 < sizeof match->word && !strchr(" \t\n\"',)", at[length]); length++)
        match->word[length] = at[length];
    match->word[length] = '\0';
    return length ? at + length : NULL;
}

static const char *match_pattern(const char *at, const char *pattern, LogMatch *match) {
    for (double *values = match->values; at && *pattern;) {
        if (*pattern == '@' || *pattern == '~') {
            at = *pattern++ == '@' ? match_word(at, match) : match_size(at, values++);
            continue;
        }
        size_t gap = *pattern == '*' ? LONGEST_GAP : 0;
        pattern += gap > 0;
        char piece[LONGEST_PIECE] = "";
        size_t length = strcspn(pattern, "@~*");
        memcpy(piece, pattern, MIN(length, sizeof piece - 1));
        const char *end = scan(at, piece, values);
        for (; !end && gap && *at; gap--)
            end = scan(++at, piece, values);
        at = end;
        for (; length; length--, pattern++)
            values += *pattern == '#' || *pattern == '%';
    }
    return at;
}

/* A number at the very end of the text may have lost digits, and one before an exponent was read in part. */
static bool is_believable(const LogMatch *match) {
    for (size_t i = 0; i < COUNT_OF(match->values); i++)
        if (match->values[i] > LARGEST_VALUE)
            return false;
    const char *pattern = match->pattern_row->pattern, *next = match->end;
    if (!strchr("%#", pattern[strlen(pattern) - 1]))
        return true;
    bool exponent = next[0] == 'e' && (isdigit((unsigned char)next[1]) || next[1] == '+' || next[1] == '-');
    return *next && !exponent;
}

LogMatch *log_patterns_find(const LogFormat *const *readers, const char *text, size_t *count) {
    LogPatternIndex index;
    log_pattern_index_init(&index, readers);
    LogMatch *matches = NULL;
    *count = 0;
    for (const char *at = text; at[0] && at[1]; at++)
        for (size_t number = index.first[log_pattern_index_slot(at)]; number; number = index.next[number]) {
            LogMatch match = {index.readers[number], index.patterns[number], .start = at};
            match.end = match_pattern(at, match.pattern_row->pattern, &match);
            if (match.end && is_believable(&match))
                *PUSH(matches, *count) = match;
        }
    return matches;
}
