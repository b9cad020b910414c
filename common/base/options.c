#include "common/base/options.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

const Option *options_find(const OptionGroup *groups, void *values, const char *what, const char *name,
                           void **field, Error *err) {
    Strings known = {0};
    const char *dashes = text_after(name, "--") ? "--" : "";
    for (const OptionGroup *group = groups; group->table; group++)
        for (const Option *option = group->table; option->name; option++) {
            if (text_same_name(option->name, name + strlen(dashes))) {
                strings_release(&known);
                *field = (char *)values + group->offset + option->offset;
                return option;
            }
            char *spelling = xprintf("%s%s", dashes, option->name);
            for (char *mark = spelling; *dashes && (mark = strchr(mark, '_'));)
                *mark = '-';
            strings_adopt(&known, spelling);
        }
    text_unknown(err, what, name, &known);
    return NULL;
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
        bool sign = option->kind == OPTION_PERCENT && text_ends_with(value, "%");
        char *digits = xstrndup(value, strlen(value) - sign);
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
    switch (option->kind) {
    case OPTION_FLAG:
        return text_to_flag(value, field) || refuse("yes or no", value, err);
    case OPTION_TEXT:
    case OPTION_PROSE:
        *(const char **)field = value;
        return *value || option->kind == OPTION_PROSE || FAIL(err, "the value is empty");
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

bool options_parse(const OptionGroup *groups, void *values, int argc, char **argv, Strings *operands,
                   Error *err) {
    bool ok = true, more_options = true;
    for (int i = 0; ok && i < argc; i++) {
        const char *word = argv[i];
        if (more_options && text_equal(word, "--")) {
            more_options = false;
        } else if (!more_options || word[0] != '-' || !word[1]) {
            strings_add(operands, word);
        } else {
            const char *equals = strchr(word, '=');
            char *name = xstrndup(word, strcspn(word, "="));
            void *field = NULL;
            const Option *option = options_find(groups, values, "option", name, &field, err);
            if (!option)
                ok = false;
            else if (!equals && option->kind != OPTION_FLAG && i + 1 == argc)
                ok = FAIL(err, "%s needs a value: %s", name, option->value_name);
            else {
                const char *value = equals ? equals + 1 : option->kind == OPTION_FLAG ? "yes" : argv[++i];
                ok = option_set(option, field, value, err) || FAIL_IN(err, "%s", name);
            }
            free(name);
        }
    }
    return ok;
}

void options_help(const OptionGroup *groups, Buf *out) {
    for (const OptionGroup *group = groups; group->table; group++)
        for (const Option *option = group->table; option->name; option++) {
            char *usage = xprintf("--%s %s", option->name, option->value_name ? option->value_name : "");
            for (char *mark = usage; (mark = strchr(mark, '_'));)
                *mark = '-';
            buf_printf(out, "  %-20s %s\n", usage, option->help);
            free(usage);
        }
}
