/* The key=value,... after a target's name. A value may be a sweep of numbers or words, as in threads=2/4 and
 * fa=on/off, or a list of any values, as in model=[a/x.gguf|b/y.gguf]. docs/targets.md has the rule. */
#pragma once

#include "common/util/buf.h"

enum { MOST_PARAMS = 64, LARGEST_SWEEP = 256 };

/* Which keys a target takes, beside `model`. */
typedef struct {
    enum {
        TAKES_PLACEHOLDERS,
        TAKES_OUR_OPTIONS, /* `via`, and those of the bundled engine */
        TAKES_ANY_OPTION,  /* the bundled engine at another revision, whose options are not known here */
    } takes;
    Strings placeholders;
    const Strings *defaults; /* the target's own KEY=VALUE lines, or NULL */
} ParamKeys;

typedef struct {
    Strings choices[MOST_PARAMS]; /* KEY=VALUE for each value of each parameter */
    size_t count, combinations;
} Params;

/* Release `params` afterwards, even on failure. */
bool params_read(Params *params, const char *list, const ParamKeys *keys, Error *err);
/* Adds one KEY=VALUE for each parameter. As `number` rises, the last varies fastest. */
void params_combination(const Params *params, size_t number, Strings *chosen);
/* Appends ",KEY=VALUE" for each of `chosen`, written so that params_read gives just those values again. */
void params_write(const Strings *chosen, const ParamKeys *keys, Buf *text);
void params_release(Params *params);
