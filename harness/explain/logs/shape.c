#include "harness/explain/logs/shape.h"

#include <ctype.h>
#include <string.h>

#include "common/base/alloc.h"
#include "harness/explain/logs/shape_index.h"
#include "results/formats/scan.h"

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

static const char *match_word(const char *at, Hit *hit) {
    size_t length = 0;
    for (; length + 1 < sizeof hit->word && !strchr(" \t\n\"',)", at[length]); length++)
        hit->word[length] = at[length];
    hit->word[length] = '\0';
    return length ? at + length : NULL;
}

static const char *match(const char *at, const char *pattern, Hit *hit) {
    for (double *values = hit->values; at && *pattern;) {
        if (*pattern == '@' || *pattern == '~') {
            at = *pattern++ == '@' ? match_word(at, hit) : match_size(at, values++);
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
static bool is_believable(const Hit *hit) {
    for (size_t i = 0; i < COUNT_OF(hit->values); i++)
        if (hit->values[i] > LARGEST_VALUE)
            return false;
    const char *pattern = hit->shape->pattern, *next = hit->end;
    if (!strchr("%#", pattern[strlen(pattern) - 1]))
        return true;
    bool exponent = next[0] == 'e' && (isdigit((unsigned char)next[1]) || next[1] == '+' || next[1] == '-');
    return *next && !exponent;
}

Hit *shapes_find(const Reader *const *readers, const char *text, size_t *count) {
    ShapeIndex index;
    shape_index_init(&index, readers);
    Hit *hits = NULL;
    *count = 0;
    for (const char *at = text; at[0] && at[1]; at++)
        for (size_t number = index.first[shape_index_slot(at)]; number; number = index.next[number]) {
            Hit hit = {index.readers[number], index.shapes[number], .start = at};
            hit.end = match(at, hit.shape->pattern, &hit);
            if (hit.end && is_believable(&hit))
                *PUSH(hits, *count) = hit;
        }
    return hits;
}
