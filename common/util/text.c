#include "common/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static int fold(char c) {
    if (c >= 'A' && c <= 'Z')
        return c - 'A' + 'a';
    return c == '_' ? '-' : c;
}

bool text_same_name(const char *a, const char *b) {
    while (*a && fold(*a) == fold(*b)) {
        a++;
        b++;
    }
    return fold(*a) == fold(*b);
}

const char *text_after(const char *text, const char *prefix) {
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

char *text_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

void text_lower(char *text) {
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

const char *text_env(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool text_to_integer(const char *text, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno;
}

/* Returns what follows the number, or NULL if there is none. */
static const char *leading_real(const char *text, double *value) {
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && isfinite(*value) ? end + strspn(end, " ") : NULL;
}

bool text_to_real(const char *text, double *value) {
    const char *rest = leading_real(text, value);
    return rest && !*rest;
}

bool text_to_seconds(const char *text, double *seconds) {
    static const struct {
        const char *name;
        double seconds;
    } UNITS[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    const char *unit = leading_real(text, seconds);
    for (size_t i = 0; unit && i < COUNT_OF(UNITS); i++)
        if (text_same_name(unit, UNITS[i].name)) {
            *seconds *= UNITS[i].seconds;
            return true;
        }
    return false;
}

bool text_to_flag(const char *text, bool *value) {
    static const char *const WORDS[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (text_same_name(text, WORDS[i])) {
            *value = i % 2 == 1;
            return true;
        }
    return false;
}

enum { LONGEST_NAME = 48, SHORTEST_PREFIX = 3 };

/* The number of typos between two names. Two neighbouring letters that were swapped count as one typo. */
static size_t edit_distance(const char *a, const char *b) {
    size_t height = strnlen(a, LONGEST_NAME), width = strnlen(b, LONGEST_NAME);
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= height; i++)
        for (size_t j = 0; j <= width; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            size_t substitution = fold(a[i - 1]) == fold(b[j - 1]) ? 0 : 1;
            best = MIN(best, cost[i - 1][j - 1] + substitution);
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) && fold(a[i - 2]) == fold(b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[height][width];
}

static bool is_abbreviation(const char *name, const char *whole) {
    size_t length = 0;
    while (name[length] && fold(name[length]) == fold(whole[length]))
        length++;
    return !name[length] && length >= SHORTEST_PREFIX;
}

/* A three-letter word with another first letter is another word, and not a typo: whoever asks for "gpu" does
 * not mean "cpu". */
static bool differs_only_in_first_letter(const char *name, const char *other) {
    return strlen(name) == 3 && *other && fold(*name) != fold(*other) && text_same_name(name + 1, other + 1);
}

static size_t most_typos(size_t length) {
    if (length > 9)
        return 3;
    return length > 4 ? 2 : 1;
}

const char *text_nearest(const char *name, const Strings *known) {
    name += strspn(name, "-\u2013\u2014");
    const char *nearest = NULL, *longer = NULL;
    size_t best = most_typos(strlen(name)) + 1, longer_count = 0;
    for (size_t i = 0; i < known->count; i++) {
        const char *bare = known->items[i] + strspn(known->items[i], "-");
        size_t distance = edit_distance(name, bare);
        if (distance < best && !differs_only_in_first_letter(name, bare)) {
            best = distance;
            nearest = known->items[i];
        }
        if (is_abbreviation(name, bare)) {
            longer = known->items[i];
            longer_count++;
        }
    }
    return longer_count == 1 && best > 1 ? longer : nearest;
}

void text_unknown(Error *err, const char *what, const char *name, Strings *known) {
    const char *nearest = text_nearest(name, known);
    error_set(err, "unknown %s '%.200s'", what, name);
    char *all = strings_join(known, ", ");
    if (nearest)
        error_append(err, "; did you mean '%s'?", nearest);
    else if (*all)
        error_append(err, "; choose from %s", all);
    free(all);
    strings_release(known);
}

bool text_check_choice(const char *what, const char *name, const char *choices, Error *err) {
    Strings known = {0};
    strings_split(&known, choices, "|");
    bool found = false;
    for (size_t i = 0; !found && i < known.count; i++)
        found = text_same_name(name, known.items[i]);
    if (!found)
        text_unknown(err, what, name, &known);
    strings_release(&known);
    return found;
}
