/* Choosing a row of a table by the name that someone typed. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

/* Finds `name` among `count` rows, whatever its letter case; NULL is the first row. The error calls it an
 * unknown `what`, and gives the nearest name. */
bool choice_find(const char *what, const char *name, const char *(*name_at)(size_t row), size_t count,
                 size_t *row, Error *err);
/* The same in a plain list. */
bool choice_in_list(const char *what, const char *name, const char *const *names, size_t count, size_t *row,
                    Error *err);
