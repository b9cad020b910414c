/* The rows that a query gives, whose columns are read by name. Asking for a column that the query does not
 * have is a bug, and aborts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char **names;
    const char **cells; /* as text, or NULL for SQL's NULL */
    size_t column_count;
} SqlRow;

/* Gives "" for NULL. */
const char *column_text(const SqlRow *row, const char *name);
const char *column_text_or_null(const SqlRow *row, const char *name);
/* Gives NaN for NULL. */
double column_number(const SqlRow *row, const char *name);
double column_number_or(const SqlRow *row, const char *name, double if_null);
/* Gives 0 for NULL, and for anything else that is not a count. */
size_t column_count(const SqlRow *row, const char *name);
bool column_flag(const SqlRow *row, const char *name);

/* Copies of rows, which the list owns. A zeroed list is empty. */
typedef struct {
    SqlRow *items;
    size_t count;
} SqlRows;

void sql_rows_add(SqlRows *rows, const SqlRow *row);
void sql_rows_release(SqlRows *rows);
