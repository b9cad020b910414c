#include "results/store/sql.h"

#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"

Field field_integer(const char *name, int64_t value) {
    return (Field){name, FIELD_INTEGER, .integer = value};
}

Field field_size(const char *name, size_t value) {
    return field_integer(name, (int64_t)value);
}

Field field_flag_if(const char *name, bool known, bool value) {
    return (Field){name, known ? FIELD_INTEGER : FIELD_NULL, .integer = value};
}

Field field_positive(const char *name, int64_t value) {
    return (Field){name, value > 0 ? FIELD_INTEGER : FIELD_NULL, .integer = value};
}

Field field_real(const char *name, double value) {
    return (Field){name, isfinite(value) ? FIELD_REAL : FIELD_NULL, .real = value};
}

Field field_text(const char *name, const char *value) {
    return (Field){name, value ? FIELD_TEXT : FIELD_NULL, .text = value};
}

const char *sql_file(const char *name) {
    char path[128];
    snprintf(path, sizeof path, "results/store/queries/%s.sql", name);
    const char *text = embedded_text(path);
    if (!text)
        abort();
    return text;
}

/* The errno behind a failure, or 0. When a commit fails, as it does over a quota, SQLite keeps the errno only
 * with the file. During a merge, the store's file is the one attached as "ours". */
static int system_errno(sqlite3 *db) {
    int cause = sqlite3_system_errno(db);
    if (!cause)
        sqlite3_file_control(db, "ours", SQLITE_FCNTL_LAST_ERRNO, &cause);
    if (!cause)
        sqlite3_file_control(db, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static const char *failure_reason(sqlite3 *db, int code) {
    if (sqlite3_extended_errcode(db) == SQLITE_READONLY_DIRECTORY)
        return "its folder is read-only";
    return code == SQLITE_BUSY ? "another process keeps it locked" : sqlite3_errmsg(db);
}

static bool check(Store *store, int code, Error *err) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    int cause = system_errno(store->db);
    error_set(err, "cannot use the store %s: %s", store->path, failure_reason(store->db, code));
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        error_append(err, " (%s)", strerror(cause));
    return false;
}

bool sql_script(Store *store, const char *sql, Error *err) {
    return check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL), err);
}

/* `extra` may be NULL. A parameter without a field is a bug. */
static const Field *find_field(const Field *fields, const Field *extra, const char *parameter) {
    const char *name = parameter ? parameter + strlen(":") : "";
    if (extra && strcmp(extra->name, name) == 0)
        return extra;
    for (const Field *field = fields; field && field->name; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    abort();
}

static int bind_field(sqlite3_stmt *statement, int index, const Field *field) {
    switch (field->type) {
    case FIELD_INTEGER:
        return sqlite3_bind_int64(statement, index, field->integer);
    case FIELD_REAL:
        return sqlite3_bind_double(statement, index, field->real);
    case FIELD_TEXT:
        return sqlite3_bind_text(statement, index, field->text, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

/* Finalise `*statement` afterwards, even on failure. */
static bool prepare(Store *store, const char *sql, sqlite3_stmt **statement, Error *err) {
    return check(store, sqlite3_prepare_v2(store->db, sql, -1, statement, NULL), err);
}

/* Binds the parameters, and runs the statement up to its first row. */
static bool start(Store *store, sqlite3_stmt *statement, const Field *fields, const Field *extra,
                  Error *err) {
    for (int index = 1; index <= sqlite3_bind_parameter_count(statement); index++) {
        const Field *field = find_field(fields, extra, sqlite3_bind_parameter_name(statement, index));
        if (!check(store, bind_field(statement, index, field), err))
            return false;
    }
    return check(store, sqlite3_step(statement), err);
}

/* Passes on the rows of a statement that has been started. */
static bool take_rows(Store *store, sqlite3_stmt *statement, void (*take)(void *context, const SqlRow *row),
                      void *context, Error *err) {
    int count = sqlite3_column_count(statement);
    SqlRow row = {.names = xcalloc((size_t)count + 1, sizeof *row.names),
                  .cells = xcalloc((size_t)count + 1, sizeof *row.cells),
                  .column_count = (size_t)count};
    for (int i = 0; i < count; i++)
        row.names[i] = sqlite3_column_name(statement, i);
    bool ok = true;
    while (ok && sqlite3_data_count(statement)) {
        for (int i = 0; i < count; i++)
            row.cells[i] = (const char *)sqlite3_column_text(statement, i);
        take(context, &row);
        ok = check(store, sqlite3_step(statement), err);
    }
    free(row.cells);
    free(row.names);
    return ok;
}

bool sql_run(Store *store, const char *sql, const Field *fields, Error *err) {
    sqlite3_stmt *statement = NULL;
    bool ok = prepare(store, sql, &statement, err) && start(store, statement, fields, NULL, err);
    sqlite3_finalize(statement);
    return ok;
}

bool sql_integer(Store *store, const char *sql, const Field *fields, int64_t *value, Error *err) {
    sqlite3_stmt *statement = NULL;
    bool ok = prepare(store, sql, &statement, err) && start(store, statement, fields, NULL, err);
    if (ok)
        *value = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return ok;
}

bool sql_each(Store *store, const char *sql, const Field *fields,
              void (*take)(void *context, const SqlRow *row), void *context, Error *err) {
    sqlite3_stmt *statement = NULL;
    bool ok = prepare(store, sql, &statement, err) && start(store, statement, fields, NULL, err) &&
              take_rows(store, statement, take, context, err);
    sqlite3_finalize(statement);
    return ok;
}

bool sql_each_for_values(Store *store, const char *sql, const Field *fields, const char *name,
                         const Strings *values, void (*take)(void *context, const SqlRow *row), void *context,
                         Error *err) {
    sqlite3_stmt *statement = NULL;
    bool ok = prepare(store, sql, &statement, err);
    for (size_t i = 0; ok && i < values->count; i++) {
        Field value = field_text(name, values->items[i]);
        ok = start(store, statement, fields, &value, err) && take_rows(store, statement, take, context, err);
        sqlite3_reset(statement);
    }
    sqlite3_finalize(statement);
    return ok;
}

static void keep_row(void *rows, const SqlRow *row) {
    sql_rows_add(rows, row);
}

bool sql_rows(Store *store, const char *sql, const Field *fields, SqlRows *rows, Error *err) {
    return sql_each(store, sql, fields, keep_row, rows, err);
}

static bool prepare_insert(Store *store, const char *table, const Field *fields, sqlite3_stmt **statement,
                           Error *err) {
    Buf columns = {0}, parameters = {0};
    for (const Field *field = fields; field->name; field++) {
        const char *separator = field == fields ? "" : ", ";
        buf_printf(&columns, "%s%s", separator, field->name);
        buf_printf(&parameters, "%s:%s", separator, field->name);
    }
    char *sql = xprintf("INSERT INTO %s (%s) VALUES (%s)", table, buf_text(&columns), buf_text(&parameters));
    bool ok = prepare(store, sql, statement, err);
    free(sql);
    buf_release(&parameters);
    buf_release(&columns);
    return ok;
}

bool sql_insert_kept(Store *store, SqlKept **kept, const char *table, const Field *fields, Error *err) {
    bool ok =
        (*kept || prepare_insert(store, table, fields, kept, err)) && start(store, *kept, fields, NULL, err);
    sqlite3_reset(*kept);
    return ok;
}

void sql_release_kept(SqlKept *kept) {
    sqlite3_finalize(kept);
}

bool sql_insert(Store *store, const char *table, const Field *fields, Error *err) {
    SqlKept *kept = NULL;
    bool ok = sql_insert_kept(store, &kept, table, fields, err);
    sql_release_kept(kept);
    return ok;
}

bool sql_begin(Store *store, Error *err) {
    int64_t format = 0;
    return sql_script(store, "BEGIN IMMEDIATE", err) &&
           sql_integer(store, "PRAGMA user_version", NULL, &format, err) &&
           store_check_format(store, format, err);
}

bool sql_end(Store *store, bool ok, Error *err) {
    if (ok && sql_script(store, "COMMIT", err))
        return true;
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

bool sql_run_and_commit(Store *store, const char *sql, const Field *fields, Error *err) {
    bool ok = sql_begin(store, err) && sql_run(store, sql, fields, err);
    return sql_end(store, ok, err);
}

bool sql_insert_and_commit(Store *store, const char *table, const Field *fields, Error *err) {
    bool ok = sql_begin(store, err) && sql_insert(store, table, fields, err);
    return sql_end(store, ok, err);
}
