/* Named settings. One table row gives a setting's parsing, limits and help, on the command line and in
 * INI files alike. A table ends with a zeroed row. */
#pragma once

#include <stddef.h>

#include "common/util/buf.h"

/* Each kind, with the type of the field that it fills. The numbers come last. */
typedef enum {
    OPTION_FLAG,    /* bool */
    OPTION_TEXT,    /* const char *, borrowed from the source of the value */
    OPTION_PROSE,   /* the same, and it may be empty */
    OPTION_CHOICE,  /* the same, and it is one of those in `value_name`, in any letter case */
    OPTION_LIST,    /* Strings; may be given more than once */
    OPTION_INTEGER, /* int64_t */
    OPTION_REAL,    /* double */
    OPTION_PERCENT, /* double; the sign is optional */
    OPTION_SECONDS, /* double; takes a unit */
} OptionKind;

typedef struct {
    const char *name;
    /* What the value is, with '|' between alternatives. Those in lower case are literal values, and shells
     * complete them. */
    const char *value_name;
    OptionKind kind;
    size_t offset;
    const char *help;
    double min, max; /* for numbers, inclusive */
} Option;

/* A table, and where its struct lies within a larger one. A list of groups ends with a zeroed one. */
typedef struct {
    const Option *table;
    size_t offset;
} OptionGroup;

/* Finds `name`, and sets `*field` to its place within `values`. `what` names such a setting in the error. */
const Option *options_find(const OptionGroup *groups, void *values, const char *what, const char *name,
                           void **field, Error *err);
bool option_set(const Option *option, void *field, const char *value, Error *err);
/* Frees the lists in `values`. */
void options_release(const OptionGroup *groups, void *values);

/* Reads `--name value`, `--name=value` and `--flag`; other words, and all after `--`, go to `operands`. */
bool options_parse(const OptionGroup *groups, void *values, int argc, char **argv, Strings *operands,
                   Error *err);
/* "--its-name", for the caller to free. */
char *option_spelling(const Option *option);
