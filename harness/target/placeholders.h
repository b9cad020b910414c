/* Placeholders such as {model} in a target's commands. Only known names are replaced, so ${HOME} and awk's
 * braces stay as they are. */
#pragma once

#include "common/util/buf.h"

/* The value of the last NAME=VALUE in `values` with this name, or NULL. */
const char *placeholder_value(const Strings *values, const char *name);
/* `text` may be NULL. */
bool placeholder_is_used(const char *text, const char *name);
/* Adds the name in each placeholder of `text`, which may be NULL. */
void placeholder_names(const char *text, Strings *names);
/* The name in the first placeholder of `text`, to be freed, or NULL. */
char *placeholder_first(const char *text);
/* A copy of `text`, or NULL for NULL, in which each optional option such as {--flash-attn fa} has become
 * `--flash-attn {fa}` if `values` has that name, and is left out if not. The caller frees it. */
char *placeholders_settle_options(const char *text, const Strings *values);
/* A copy of `text` with its placeholders filled in, for the caller to free; NULL gives NULL. With
 * `for_shell`, each value is quoted so that it stays one word with its exact text, even inside other quotes.
 */
char *placeholders_fill(const char *text, const Strings *values, bool for_shell);
