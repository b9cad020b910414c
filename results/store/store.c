/* Opening and migrating. */
#include "results/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "results/store/sql.h"

enum { BUSY_TIMEOUT_MS = 60000, HEADER_BYTES = 100, VERSION_OFFSET = 60, APPLICATION_OFFSET = 68 };

static bool check_identity(const char *path, int64_t application, int64_t version, const Schema *schema,
                           Error *err) {
    if (application != STORE_APPLICATION_ID || version < 0)
        return FAIL(
            err, "%s is not a tokpace store: it is another program's SQLite database. It was left untouched",
            path);
    if ((size_t)version > schema->version)
        return FAIL(err,
                    "%s is from a newer tokpace: its format is version %zu, and this one reads up to %zu. It "
                    "was left untouched",
                    path, (size_t)version, schema->version);
    return true;
}

static int32_t big_endian(const uint8_t *bytes) {
    return (int32_t)((uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 |
                     bytes[3]);
}

/* Reads the header without SQLite, which may recover a journal or checkpoint a log merely on opening. */
static bool check_file(const char *path, const Schema *schema, Error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT || FAIL_ERRNO(err, "cannot open the store %s", path);
    struct stat status;
    uint8_t header[HEADER_BYTES];
    ssize_t size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? read(fd, header, sizeof header) : -1;
    close(fd);
    if (size == 0)
        return true;
    if (size < HEADER_BYTES || memcmp(header, "SQLite format 3", 16) != 0)
        return FAIL(err, "%s is not a tokpace store: it is not an SQLite database. It was left untouched",
                    path);
    return check_identity(path, big_endian(header + APPLICATION_OFFSET), big_endian(header + VERSION_OFFSET),
                          schema, err);
}

/* Runs under the write lock, since another process may have made or migrated the file meanwhile. */
static bool migrate(Store *store, const Schema *schema, Error *err) {
    int64_t application = 0, version = 0, objects = 0;
    if (!sql_run(store, "PRAGMA application_id", NULL, &application, err) ||
        !sql_run(store, "PRAGMA user_version", NULL, &version, err) ||
        !sql_run(store, "SELECT count(*) FROM sqlite_master", NULL, &objects, err) ||
        ((application || version || objects) &&
         !check_identity(store->path, application, version, schema, err)))
        return false;
    if ((size_t)version == schema->version)
        return true;
    for (size_t step = (size_t)version; step < schema->version; step++)
        if (!sql_script(store, schema->migrations[step], err))
            return FAIL_IN(err, "moving to format version %zu", step + 1);
    char stamp[96];
    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %zu",
             STORE_APPLICATION_ID, schema->version);
    return sql_script(store, stamp, err);
}

bool store_open(Store *store, const char *path, const Schema *schema, Error *err) {
    *store = (Store){.path = xstrdup(path)};
    if (!check_file(path, schema, err) || !file_make_parent(path, err))
        return false;
    /* An absolute path keeps SQLite from reading ":memory:" or "file:" as anything but a name. */
    char *absolute = path_absolute(path);
    int code = sqlite3_open_v2(absolute, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    free(absolute);
    if (code != SQLITE_OK)
        return FAIL(err, "cannot open the store %s: %s", path, strerror(sqlite3_system_errno(store->db)));
    if (sqlite3_db_readonly(store->db, "main"))
        return FAIL(err, "the store %s is read-only", path);
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    /* The rollback journal stays: unlike WAL it keeps every commit in the one file that CI caches copy. */
    return sql_script(store, "PRAGMA foreign_keys = ON; BEGIN IMMEDIATE", err) &&
           sql_end(store, migrate(store, schema, err), err);
}

bool store_open_copy(Store *store, const char *path, const Schema *schema, Error *err) {
    *store = (Store){.path = xstrdup(path)};
    if (!file_exists(path))
        return FAIL(err, "there is no store %s", path);
    if (!check_file(path, schema, err))
        return false;
    char *absolute = path_absolute(path);
    sqlite3 *source = NULL;
    /* For writing where that is allowed, so that the journal of a killed writer can be rolled back. */
    sqlite3_open_v2(absolute, &source, SQLITE_OPEN_READWRITE, NULL);
    sqlite3_busy_timeout(source, BUSY_TIMEOUT_MS);
    sqlite3_open_v2("", &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    sqlite3_backup *backup = sqlite3_backup_init(store->db, "main", source, "main");
    int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_CANTOPEN;
    sqlite3_backup_finish(backup);
    sqlite3_close(source);
    free(absolute);
    return (code == SQLITE_DONE || FAIL(err, "cannot read the store %s: %s", path, sqlite3_errstr(code))) &&
           migrate(store, schema, err);
}

bool store_open_to_read(Store *store, const char *path, const Schema *schema, Error *err) {
    if (store_open(store, path, schema, err))
        return true;
    store_close(store);
    return store_open_copy(store, path, schema, err);
}

void store_close(Store *store) {
    sqlite3_close(store->db);
    free(store->path);
    *store = (Store){0};
}
