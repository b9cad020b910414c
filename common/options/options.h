/* Named settings, for the command line and for INI files alike. One row of a table gives a setting's type,
 * limits and help. A table ends with a zeroed row. */
#pragma once

#include <stddef.h>

#include "common/util/buf.h"

/* The kinds of setting, each with the type of the field that it fills. The numeric kinds must stay last. */
typedef enum {
    OPTION_FLAG,    /* bool */
    OPTION_TEXT,    /* const char *, borrowed from the source of the value */
    OPTION_PROSE,   /* like OPTION_TEXT, but it may be empty */
    OPTION_CHOICE,  /* like OPTION_TEXT, but one of the words in `value_name`, in any letter case */
    OPTION_LIST,    /* Strings; may be given more than once */
    OPTION_INTEGER, /* int64_t */
    OPTION_REAL,    /* double */
    OPTION_PERCENT, /* double; a '%' after it is optional */
    OPTION_SECONDS, /* double; a unit such as "ms" may follow */
} OptionKind;

typedef struct {
    const char *name;
    /* The value's name in the help, such as "FILE", with '|' between alternatives. An alternative in lower
     * case is a literal value, which shells complete. */
    const char *value_name;
    OptionKind kind;
    size_t offset; /* of the field, within the table's struct */
    const char *help;
    double min, max; /* for numbers, inclusive */
} Option;

/* A table, and the offset of its struct within a larger struct. A list of groups ends with a zeroed group. */
typedef struct {
    const Option *table;
    size_t offset;
} OptionGroup;

/* Finds the setting `name`, and points `*field` at its field within `values`. `what` is the word for a
 * setting in the error, such as "option" or "key". */
const Option *options_find(const OptionGroup *groups, void *values, const char *what, const char *name,
                           void **field, Error *err);
bool option_set(const Option *option, void *field, const char *value, Error *err);
/* Frees the lists in `values`. */
void options_release(const OptionGroup *groups, void *values);

/* Reads `--name value`, `--name=value` and `--flag`; other words, and all after `--`, go to `operands`. */
bool options_parse(const OptionGroup *groups, void *values, int argc, char **argv, Strings *operands,
                   Error *err);
/* The option as it is typed, such as "--max-tokens", for the caller to free. */
char *option_spelling(const Option *option);
