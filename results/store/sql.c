#include "results/store/sql.h"

#include <math.h>
#include <sqlite3.h>
#include <string.h>

#include "common/util/alloc.h"

Field field_integer(const char *column, int64_t value) {
    return (Field){column, FIELD_INTEGER, .integer = value};
}

Field field_size(const char *column, size_t value) {
    return field_integer(column, (int64_t)value);
}

Field field_positive(const char *column, int64_t value) {
    return (Field){column, value > 0 ? FIELD_INTEGER : FIELD_NULL, .integer = value};
}

Field field_real(const char *column, double value) {
    return (Field){column, isfinite(value) ? FIELD_REAL : FIELD_NULL, .real = value};
}

Field field_text(const char *column, const char *value) {
    return (Field){column, value ? FIELD_TEXT : FIELD_NULL, .text = value};
}

/* After a failed commit only the file knows it, as with a quota. A merge has the store attached as "ours". */
static int system_cause(sqlite3 *db) {
    int cause = sqlite3_system_errno(db);
    if (!cause)
        sqlite3_file_control(db, "ours", SQLITE_FCNTL_LAST_ERRNO, &cause);
    if (!cause)
        sqlite3_file_control(db, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

static bool check(Store *store, int code, Error *err) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    int cause = system_cause(store->db);
    error_set(err, "cannot use the store %s: %s", store->path,
              sqlite3_extended_errcode(store->db) == SQLITE_READONLY_DIRECTORY ? "its folder is read-only"
              : code == SQLITE_BUSY ? "another process keeps it locked"
                                    : sqlite3_errmsg(store->db));
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        error_append(err, " (%s)", strerror(cause));
    return false;
}

bool sql_script(Store *store, const char *sql, Error *err) {
    return check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL), err);
}

static int bind(sqlite3_stmt *statement, int index, const Field *field) {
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
static bool step_once(Store *store, const char *sql, const Field *fields, sqlite3_stmt **statement,
                      Error *err) {
    bool ok = check(store, sqlite3_prepare_v2(store->db, sql, -1, statement, NULL), err);
    for (int i = 0; ok && fields && fields[i].column; i++)
        ok = check(store, bind(*statement, i + 1, &fields[i]), err);
    return ok && check(store, sqlite3_step(*statement), err);
}

bool sql_run(Store *store, const char *sql, const Field *fields, int64_t *first, Error *err) {
    sqlite3_stmt *statement = NULL;
    bool ok = step_once(store, sql, fields, &statement, err);
    if (ok && first)
        *first = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return ok;
}

bool sql_row(Store *store, const char *sql, const Field *fields, Strings *cells, Error *err) {
    sqlite3_stmt *statement = NULL;
    bool ok = step_once(store, sql, fields, &statement, err);
    for (int i = 0; ok && i < sqlite3_data_count(statement); i++) {
        const char *text = (const char *)sqlite3_column_text(statement, i);
        strings_add(cells, text ? text : "");
    }
    sqlite3_finalize(statement);
    return ok;
}

bool sql_each(Store *store, const char *sql, const Field *fields,
              void (*take)(void *context, const char *const *cells), void *context, Error *err) {
    sqlite3_stmt *statement = NULL;
    bool ok = step_once(store, sql, fields, &statement, err);
    const char **cells = xcalloc((size_t)sqlite3_column_count(statement) + 1, sizeof *cells);
    for (; ok && sqlite3_data_count(statement); ok = check(store, sqlite3_step(statement), err)) {
        for (int i = 0; i < sqlite3_data_count(statement); i++)
            cells[i] = (const char *)sqlite3_column_text(statement, i);
        take(context, cells);
    }
    free(cells);
    sqlite3_finalize(statement);
    return ok;
}

bool sql_insert(Store *store, const char *table, const Field *fields, Error *err) {
    Buf sql = {0};
    buf_printf(&sql, "INSERT INTO %s (", table);
    for (const Field *field = fields; field->column; field++)
        buf_printf(&sql, "%s%s", field->column, field[1].column ? ", " : ") VALUES (");
    for (const Field *field = fields; field->column; field++)
        buf_puts(&sql, field[1].column ? "?, " : "?)");
    bool ok = sql_run(store, sql.data, fields, NULL, err);
    buf_release(&sql);
    return ok;
}

bool sql_begin(Store *store, Error *err) {
    int64_t version = 0;
    return sql_script(store, "BEGIN IMMEDIATE", err) &&
           sql_run(store, "PRAGMA user_version", NULL, &version, err) &&
           store_check_version(store, version, err);
}

bool sql_end(Store *store, bool ok, Error *err) {
    if (ok && sql_script(store, "COMMIT", err))
        return true;
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

bool sql_change(Store *store, const char *sql, const Field *fields, Error *err) {
    return sql_end(store, sql_begin(store, err) && sql_run(store, sql, fields, NULL, err), err);
}
