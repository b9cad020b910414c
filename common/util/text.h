/* Comparing and parsing what people type. Nothing here depends on the locale. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
/* Equality for names: letter case is ignored, and '-' is the same as '_'. */
bool text_same_name(const char *a, const char *b);
/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
void text_lower(char *text);
/* An environment variable, or NULL if it is unset or empty. */
const char *text_env(const char *name);

/* Each takes the whole of `text` or fails. */
bool text_to_integer(const char *text, int64_t *value);
bool text_to_real(const char *text, double *value);
/* "90", "90s", "500ms", "1.5m", "2min", "1h". */
bool text_to_seconds(const char *text, double *seconds);
/* yes/no, true/false, on/off, 1/0. */
bool text_to_flag(const char *text, bool *value);

/* The one of `known` that is a few slips from `name`, or the only one that it is short for, or NULL. An
 * option's dashes do not count. */
const char *text_nearest(const char *name, const Strings *known);
/* Sets "unknown WHAT 'NAME'", with the nearest of `known` or else all of them. Releases `known`. */
void text_unknown(Error *err, const char *what, const char *name, Strings *known);
/* Whether `name` is one of `choices`, which are written "a|b|c". If not, it fails as text_unknown does. */
bool text_check_choice(const char *what, const char *name, const char *choices, Error *err);
