/* Splits a text into the cells of its Markdown tables, as one flat list.
 *
 * The list has no rows, because a pasted table's lines may be joined, wrapped or prefixed. An importer
 * recognises a row by what its cells hold. Text outside any table becomes cells too, one for each line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *text; /* trimmed, with single spaces, and never empty */
    size_t at;        /* the offset in the whole text */
} TableCell;

typedef struct {
    TableCell *items;
    size_t count;
    char *memory; /* holds the text of every cell */
} TableCells;

/* Splits at '|', at line ends, and at tabs, which is what copying a rendered table gives. A line of
 * llama-bench's table that has no '|' or tab is split at runs of spaces. */
TableCells table_cells_split(const char *text);
void table_cells_release(TableCells *cells);

/* Reads `count` cells as numbers. Returns false unless all are, and the first `whole_count` are whole. */
bool table_cells_read_numbers(const TableCell *cells, size_t whole_count, size_t count, double *numbers);
