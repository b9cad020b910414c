#include "common/options/options.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

char *option_spelling(const Option *option) {
    char *spelling = xprintf("--%s", option->name);
    for (char *at = spelling; *at; at++)
        if (*at == '_')
            *at = '-';
    return spelling;
}

/* Word processors and web pages turn "--" into an en dash or an em dash. */
static const char *after_long_dash(const char *word) {
    const char *rest = text_after(word, "\u2013");
    if (!rest)
        rest = text_after(word, "\u2014");
    return rest && isalpha((unsigned char)*rest) ? rest : NULL;
}

const Option *options_find(const OptionGroup *groups, void *values, const char *what, const char *name,
                           void **field, Error *err) {
    Strings known = {0};
    const char *bare = text_after(name, "--");
    bool dashed = *name == '-' || after_long_dash(name);
    for (const OptionGroup *group = groups; group->table; group++)
        for (const Option *option = group->table; option->name; option++) {
            if (text_same_name(option->name, bare ? bare : name)) {
                strings_release(&known);
                *field = (char *)values + group->offset + option->offset;
                return option;
            }
            strings_adopt(&known, dashed ? option_spelling(option) : xstrdup(option->name));
        }
    if (dashed)
        strings_add(&known, "--help");
    text_unknown(err, what, name, &known);
    return NULL;
}

/* Whether the value holds numbers. That includes text that the command parses itself, such as "ttft_ms=2ms"
 * or "24G". */
static bool holds_numbers(const Option *option) {
    static const char *const NAMES[] = {"N", "PCT", "SIZE"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (text_equal(option->value_name, NAMES[i]))
            return true;
    return option->kind >= OPTION_INTEGER;
}

/* Refuses a comma between digits, which is a decimal separator to some people and a separator of thousands to
 * others. */
static bool check_commas(const Option *option, const char *value, Error *err) {
    const char *comma = strchr(value, ',');
    while (comma && !(comma > value && isdigit((unsigned char)comma[-1]) && isdigit((unsigned char)comma[1])))
        comma = strchr(comma + 1, ',');
    if (!comma)
        return true;
    int before = (int)(comma - value);
    bool is_only_separator = before < 100 && !strchr(value, '.') && !strchr(comma + 1, ',');
    error_set(err, "the comma in '%.100s' is ambiguous: ", value);
    if (!is_only_separator)
        error_append(err, "write numbers with a decimal point and no separators");
    else if (option->kind == OPTION_INTEGER)
        error_append(err, "write one whole number, with no separators");
    else
        error_append(err, "write %.*s.%.100s with a decimal point", before, value, comma + 1);
    if (is_only_separator && strspn(comma + 1, "0123456789") == 3)
        error_append(err, "%s %.*s%.100s", option->kind == OPTION_INTEGER ? ", as in" : ", or", before, value,
                     comma + 1);
    if (option->kind == OPTION_LIST)
        error_append(err, "; between two values, put a space after it");
    return false;
}

static bool refuse(const char *expected, const char *value, Error *err) {
    error_set(err, "expected %s, not '%.100s'", expected, value);
    if (strpbrk(value, "#;"))
        error_append(err, " (a comment needs a line of its own)");
    else if (strpbrk(value, "\"'"))
        error_append(err, " (write it without quotes)");
    else if (strchr(value, ','))
        error_append(err, " (write numbers with a decimal point and no separators)");
    return false;
}

static bool set_number(const Option *option, void *field, const char *value, Error *err) {
    int64_t whole = 0;
    double number = 0;
    if (option->kind == OPTION_INTEGER) {
        if (!text_to_integer(value, &whole))
            return refuse("a whole number", value, err);
        number = (double)whole;
    } else if (option->kind == OPTION_SECONDS) {
        if (!text_to_seconds(value, &number))
            return refuse("a time such as 30s, 500ms or 2m", value, err);
    } else {
        char *digits = xstrdup(value);
        if (option->kind == OPTION_PERCENT && text_ends_with(digits, "%"))
            digits[strlen(digits) - 1] = '\0';
        bool ok = text_to_real(digits, &number);
        free(digits);
        if (!ok)
            return refuse("a number", value, err);
    }
    if (number < option->min || number > option->max)
        return FAIL(err, "%s is outside the range %.16g to %.16g%s", value, option->min, option->max,
                    option->kind == OPTION_SECONDS ? " s" : "");
    if (option->kind == OPTION_INTEGER)
        *(int64_t *)field = whole;
    else
        *(double *)field = number;
    return true;
}

bool option_set(const Option *option, void *field, const char *value, Error *err) {
    if (holds_numbers(option) && !check_commas(option, value, err))
        return false;
    switch (option->kind) {
    case OPTION_FLAG:
        return text_to_flag(value, field) || refuse("yes or no", value, err);
    case OPTION_TEXT:
    case OPTION_PROSE:
        *(const char **)field = value;
        return *value || option->kind == OPTION_PROSE || FAIL(err, "the value is empty");
    case OPTION_CHOICE:
        *(const char **)field = value;
        return text_check_choice("value", value, option->value_name, err);
    case OPTION_LIST:
        strings_add(field, value);
        return true;
    default:
        return set_number(option, field, value, err);
    }
}

void options_release(const OptionGroup *groups, void *values) {
    for (const OptionGroup *group = groups; group->table; group++)
        for (const Option *option = group->table; option->name; option++)
            if (option->kind == OPTION_LIST)
                strings_release((void *)((char *)values + group->offset + option->offset));
}

/* Reads the option at `argv[*at]`. If its value is the next word, this advances `*at` to that word. */
static bool parse_option(const OptionGroup *groups, void *values, int argc, char **argv, int *at,
                         Error *err) {
    const char *word = argv[*at], *equals = strchr(word, '='), *value = NULL;
    char *name = xstrndup(word, strcspn(word, "="));
    void *field = NULL;
    const Option *option = options_find(groups, values, "option", name, &field, err);
    if (!option) {
        free(name);
        return false;
    }
    if (equals)
        value = equals + 1;
    else if (option->kind == OPTION_FLAG)
        value = "yes";
    else if (*at + 1 < argc)
        value = argv[++*at];
    bool ok = value || FAIL(err, "%s needs a value: %s", name, option->value_name);
    if (value && !option_set(option, field, value, err))
        ok = FAIL_IN(err, "%s", name);
    free(name);
    return ok;
}

static bool is_option(const char *word) {
    return (word[0] == '-' && word[1]) || after_long_dash(word);
}

bool options_parse(const OptionGroup *groups, void *values, int argc, char **argv, Strings *operands,
                   Error *err) {
    bool more_options = true;
    for (int i = 0; i < argc; i++) {
        if (more_options && text_equal(argv[i], "--"))
            more_options = false;
        else if (!more_options || !is_option(argv[i]))
            strings_add(operands, argv[i]);
        else if (!parse_option(groups, values, argc, argv, &i, err))
            return false;
    }
    return true;
}
