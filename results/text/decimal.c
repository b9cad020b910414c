#include "results/text/decimal.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

enum { LONGEST_NUMBER = 400 };
static const char DIGITS[] = "0123456789";

static const char *after_sign(const char *text) {
    const char *rest = text_after(text, "−");
    return rest ? rest : text + (*text == '-' || *text == '+');
}

char decimal_mark_of(const char *text) {
    text = after_sign(text);
    const char *first = strpbrk(text, ".,");
    if (!first)
        return 0;
    if (strpbrk(first + 1, ".,"))
        return *first == '.' ? ',' : '.';
    size_t lead = strspn(text, DIGITS);
    bool may_group = text + lead == first && lead >= 1 && lead <= 3 && *text != '0' &&
                     strspn(first + 1, DIGITS) == 3 && !first[4];
    return (char)(may_group ? 0 : *first);
}

/* The three digits after the mark of a group at `at`, or NULL. */
static const char *next_group(const char *at, char mark) {
    const char *const marks[] = {mark == '.' ? "," : ".", " ", "'", "’", "\u00A0", "\u202F"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *digits = text_after(at, marks[i]);
        if (digits && strspn(digits, DIGITS) == 3)
            return digits;
    }
    return NULL;
}

bool decimal_read(const char *text, char mark, double *value) {
    if (strnlen(text, LONGEST_NUMBER) == LONGEST_NUMBER)
        return false;
    const char *at = after_sign(text);
    char plain[LONGEST_NUMBER + 1] = "", *end = plain;
    if (at > text && *text != '+')
        *end++ = '-';
    size_t lead = strspn(at, DIGITS);
    bool may_group = lead >= 1 && lead <= 3 && *at != '0';
    end = (char *)memcpy(end, at, lead) + lead;
    at += lead;
    for (const char *digits; may_group && (digits = next_group(at, mark)); at = digits + 3)
        end = (char *)memcpy(end, digits, 3) + 3;
    if (*at == mark)
        *end++ = '.', at++;
    memcpy(end, at, strlen(at));
    return !at[strspn(at, "0123456789eE+-")] && text_to_real(plain, value);
}
