#include "results/text/scan.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"

static const char DIGITS[] = "0123456789";

/* The end of the digits and marks at `at`. A group has three digits, and only a real number has a
 * fraction. */
static const char *number_end(const char *at, bool real) {
    size_t first = strspn(at, DIGITS);
    bool groups = first <= 3;
    for (at += first; *at && strchr(".,' ", *at);) {
        size_t digits = strspn(at + 1, DIGITS);
        bool mark = real && (*at == '.' || *at == ',');
        if (mark ? !digits : digits != 3 || !groups)
            break;
        groups &= !mark;
        at += 1 + digits;
    }
    return at;
}

/* These programs always print a fraction, so the last mark is the decimal one unless it came before. */
static const char *decimal_mark(const char *at, const char *end) {
    for (const char *mark = end - 1; mark > at; mark--)
        if (*mark == '.' || *mark == ',')
            return memchr(at, *mark, (size_t)(mark - at)) ? NULL : mark;
    return NULL;
}

static const char *read_number(const char *at, bool real, double *value) {
    const char *word = at + (*at == '-' || *at == '+');
    if (real && (strncasecmp(word, "inf", 3) == 0 || strncasecmp(word, "nan", 3) == 0)) {
        *value = NAN;
        return word + (strncmp(word + 3, "(ind)", 5) == 0 ? 8 : 3);
    }
    if (!isdigit((unsigned char)*at))
        return NULL;
    const char *end = number_end(at, real), *mark = real ? decimal_mark(at, end) : NULL;
    char plain[40] = "";
    if (end - at >= (int)sizeof plain)
        return NULL;
    for (size_t length = 0; at < end; at++)
        if (at == mark || isdigit((unsigned char)*at))
            plain[length++] = (char)(at == mark ? '.' : *at);
    *value = strtod(plain, NULL);
    return end;
}

const char *scan(const char *at, const char *pattern, double *values) {
    for (; at && *pattern; pattern++)
        if (*pattern == ' ')
            at += strspn(at, " \t\n");
        else if (*pattern == '#' || *pattern == '%')
            at = read_number(at, *pattern == '#', values++);
        else
            at = *at == *pattern ? at + 1 : NULL;
    return at;
}

const char *scan_find(const char *at, const char *pattern, double *values, const char **start) {
    for (; (at = strchr(at, *pattern)); at++) {
        const char *end = scan(at, pattern, values);
        if (end) {
            *start = at;
            return end;
        }
    }
    return NULL;
}

bool scan_whole(const char *text, const char *pattern, double *values) {
    const char *end = scan(text, pattern, values);
    return end && !*end;
}

bool scan_follows(const char *text, const char *at, const char *word) {
    while (at > text && isspace((unsigned char)at[-1]))
        at--;
    size_t length = strlen(word);
    return (size_t)(at - text) >= length && memcmp(at - length, word, length) == 0;
}
