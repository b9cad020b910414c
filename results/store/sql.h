/* Runs SQL on a store. Only the files of this folder use it. Every error names the store.
 *
 * A statement that fits on one line is written beside its call; a longer one is a file in queries/. Its
 * parameters are written :name, and each takes the value of the field with that name. */
#pragma once

#include "results/store/sql_row.h"
#include "results/store/store.h"

/* A value for the column or parameter of that name. A list of fields ends with a zeroed one. */
typedef struct {
    const char *name;
    enum { FIELD_NULL, FIELD_INTEGER, FIELD_REAL, FIELD_TEXT } type;
    int64_t integer;
    double real;
    const char *text;
} Field;

typedef struct sqlite3_stmt SqlKept;

/* A list of these fields, which lasts until the end of the enclosing block. */
#define FIELDS(...) ((const Field[]){__VA_ARGS__, {0}})

Field field_integer(const char *name, int64_t value);
Field field_size(const char *name, size_t value);
/* NULL unless `known`. */
Field field_flag_if(const char *name, bool known, bool value);
/* NULL unless the value is positive. */
Field field_positive(const char *name, int64_t value);
/* NULL unless the value is finite. */
Field field_real(const char *name, double value);
/* NULL for a null pointer. The text is borrowed. */
Field field_text(const char *name, const char *value);

/* The text of queries/NAME.sql, which must exist. */
const char *sql_file(const char *name);

/* Runs any number of statements that take no parameters. */
bool sql_script(Store *store, const char *sql, Error *err);

/* Each of the following runs one statement. `fields` may be NULL, and may hold more than the
 * statement uses. */
bool sql_run(Store *store, const char *sql, const Field *fields, Error *err);
/* For a query of one column. Gives the value in its first row, or 0 if there is no row. */
bool sql_integer(Store *store, const char *sql, const Field *fields, int64_t *value, Error *err);
/* Passes each row to `take`. The row lasts only for that call. */
bool sql_each(Store *store, const char *sql, const Field *fields,
              void (*take)(void *context, const SqlRow *row), void *context, Error *err);
/* As sql_each, once for each of `values` as the text of the parameter `name`, which needs no field. The
 * statement is prepared only once. */
bool sql_each_for_values(Store *store, const char *sql, const Field *fields, const char *name,
                         const Strings *values, void (*take)(void *context, const SqlRow *row), void *context,
                         Error *err);
/* Adds every row to `rows`. Release them afterwards, even on failure. */
bool sql_rows(Store *store, const char *sql, const Field *fields, SqlRows *rows, Error *err);
/* Inserts a row with these columns. The names become SQL, so they must never come from input. */
bool sql_insert(Store *store, const char *table, const Field *fields, Error *err);
/* As sql_insert, for many rows with the same columns. The statement is prepared at the first call, and kept
 * in `*kept`, which starts as NULL. Call sql_release_kept afterwards, even on failure. */
bool sql_insert_kept(Store *store, SqlKept **kept, const char *table, const Field *fields, Error *err);
void sql_release_kept(SqlKept *kept);

/* Begins a transaction that writes. It fails if a newer tokpace has migrated the store since it
 * was opened. */
bool sql_begin(Store *store, Error *err);
/* Commits if `ok`, and otherwise rolls back. Returns whether it committed. */
bool sql_end(Store *store, bool ok, Error *err);
/* As sql_run and sql_insert, in a transaction of their own. */
bool sql_run_and_commit(Store *store, const char *sql, const Field *fields, Error *err);
bool sql_insert_and_commit(Store *store, const char *table, const Field *fields, Error *err);
