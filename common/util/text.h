/* Compares and parses what people type. Nothing here depends on the locale. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
/* Equality for names: letter case is ignored, and '-' is the same as '_'. */
bool text_same_name(const char *a, const char *b);
/* What follows `prefix` in `text`, or NULL if `text` does not start with `prefix`. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
void text_lower(char *text);
/* An environment variable, or NULL if it is unset or empty. */
const char *text_env(const char *name);

/* These parsers fail unless all of `text` is the value. */
bool text_to_integer(const char *text, int64_t *value);
bool text_to_real(const char *text, double *value);
/* "90", "90s", "500ms", "1.5m", "2min", "1h". */
bool text_to_seconds(const char *text, double *seconds);
/* yes/no, true/false, on/off, 1/0. */
bool text_to_flag(const char *text, bool *value);

/* The name in `known` that the user probably meant: one that is a few typos from `name`, or the only one that
 * starts with `name`. NULL if there is none. Leading dashes do not count. */
const char *text_nearest(const char *name, const Strings *known);
/* Sets the message "unknown WHAT 'NAME'", followed by the nearest name in `known` or else by all of them. It
 * releases `known`. */
void text_unknown(Error *err, const char *what, const char *name, Strings *known);
/* Whether `name` is one of `choices`, which are written "a|b|c". If not, it fails as text_unknown does. */
bool text_check_choice(const char *what, const char *name, const char *choices, Error *err);
