/* The cells of every table in a text, as one list. Rows cannot be told by their lines, which may be joined,
 * wrapped or prefixed, so readers know them by their content. Other text makes cells too. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *text; /* trimmed, with single spaces, and never empty */
    size_t at;
} Cell;

typedef struct {
    Cell *items;
    size_t count;
    char *memory;
} Cells;

/* Splits at '|', at tabs, which is how a rendered table is copied, and at the ends of rows. A line of
 * llama-bench's that has neither is split at runs of spaces. */
Cells cells_of(const char *text);
void cells_release(Cells *cells);
