/* Finds the row of a table whose name the user typed. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

/* Finds `name` among `count` rows, in any letter case. A NULL name chooses the first row. On failure the
 * message is "unknown WHAT 'NAME'", with the nearest known name. */
bool choice_find(const char *what, const char *name, const char *(*name_at)(size_t row), size_t count,
                 size_t *row, Error *err);
/* Like choice_find, for an array of names. */
bool choice_in_list(const char *what, const char *name, const char *const *names, size_t count, size_t *row,
                    Error *err);
