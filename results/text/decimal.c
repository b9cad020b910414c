#include "results/text/decimal.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

#define SIGN "(?:\\+|(-|−))?"
/* Group 1 is a minus sign, group 2 the whole part, group 3 the decimals, and group 4 the exponent. */
#define NUMBER(decimal_separator, group_separator)                                                           \
    "^" SIGN "([1-9]\\d{0,2}(?:(?:[" group_separator " ']|’|\u00A0|\u202F)\\d{3}){1,9}|\\d*+)"             \
    "(?:[" decimal_separator "](\\d*+))?([eE][-+]?\\d++)?$"

char decimal_separator_of(const char *text) {
    static Regex could_be_thousands = {.pattern = "^" SIGN "[1-9]\\d{0,2}[.,]\\d{3}$"};
    const char *first = strpbrk(text, ".,");
    if (!first || regex_search(&could_be_thousands, text, NULL))
        return 0;
    /* A number has one decimal separator at most, and that comes last. */
    if (strpbrk(first + 1, ".,"))
        return *first == '.' ? ',' : '.';
    return *first;
}

bool decimal_read(const char *text, char separator, double *value) {
    static Regex with_point = {.pattern = NUMBER(".", ",")}, with_comma = {.pattern = NUMBER(",", ".")};
    RegexMatch match;
    if (!regex_search(separator == ',' ? &with_comma : &with_point, text, &match))
        return false;
    const RegexGroup *minus = &match.groups[1], *whole = &match.groups[2];
    const RegexGroup *decimals = &match.groups[3], *exponent = &match.groups[4];
    Buf plain = {0};
    buf_puts(&plain, minus->start ? "-" : "");
    for (size_t i = 0; i < whole->length; i++)
        if (whole->start[i] >= '0' && whole->start[i] <= '9')
            buf_putc(&plain, whole->start[i]);
    buf_putc(&plain, '.');
    buf_add(&plain, decimals->start, decimals->length);
    buf_add(&plain, exponent->start, exponent->length);
    bool is_number = text_to_real(plain.data, value);
    buf_release(&plain);
    return is_number;
}

double printed_number(const RegexMatch *match, size_t group) {
    char *text = regex_group_copy(match, group);
    if (!text)
        return NAN;
    char separator = decimal_separator_of(text);
    if (!separator && strchr(text, ','))
        separator = ',';
    double value = 0;
    bool is_number = decimal_read(text, separator, &value);
    free(text);
    return is_number ? value : NAN;
}

bool printed_has_two_decimals(RegexGroup number) {
    return number.length > 3 && strchr(".,", number.start[number.length - 3]);
}

bool printed_number_read(const char *text, double *value) {
    static Regex whole_text = {.pattern = "^" PRINTED_REAL "$"};
    RegexMatch match;
    if (!regex_search(&whole_text, text, &match))
        return false;
    *value = printed_number(&match, 1);
    return true;
}
