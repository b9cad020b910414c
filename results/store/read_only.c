#include "results/store/read_only.h"

#include <ctype.h>
#include <stdio.h>

#include "common/os/file.h"
#include "common/util/alloc.h"

enum { BUSY_TIMEOUT_MS = 60000, READ_FORMAT_OFFSET = 19, WAL_FORMAT = 2 };

bool database_is_in_wal_mode(const char *header, size_t length) {
    return length > READ_FORMAT_OFFSET && header[READ_FORMAT_OFFSET] == WAL_FORMAT;
}

static bool file_is_in_wal_mode(const char *path) {
    char header[READ_FORMAT_OFFSET + 1];
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    size_t length = fread(header, 1, sizeof header, file);
    fclose(file);
    return database_is_in_wal_mode(header, length);
}

static bool has_companion(const char *path, const char *suffix) {
    char *name = xprintf("%s%s", path, suffix);
    bool exists = file_exists(name);
    free(name);
    return exists;
}

static char *uri_of(const char *path, const char *query) {
    Buf uri = {0};
    buf_puts(&uri, "file:");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buf_printf(&uri, isalnum(*at) || *at == '/' ? "%c" : "%%%02X", *at);
    buf_puts(&uri, query);
    return buf_take(&uri);
}

/* An ordinary reader of a database in WAL mode makes its log (-wal) and the log's index (-shm) if they are
 * missing. While either is missing no program shares the database, so it can be read without locks: as an
 * immutable file if there is no log, and otherwise with an index in memory. */
bool database_open_read_only(const char *path, sqlite3 **db) {
    /* SQLite keeps those two files beside the target of a symbolic link. */
    char *target = realpath(path, NULL);
    if (!target)
        target = path_absolute(path);
    bool is_wal = file_is_in_wal_mode(target), has_log = has_companion(target, "-wal");
    bool needs_own_index = is_wal && has_log && !has_companion(target, "-shm");
    const char *query = needs_own_index ? "?vfs=unix-none" : "";
    char *uri = uri_of(target, is_wal && !has_log ? "?immutable=1" : query);
    bool ok = sqlite3_open_v2(uri, db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) == SQLITE_OK;
    free(uri);
    free(target);
    if (!ok)
        return false;
    sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return !needs_own_index ||
           sqlite3_exec(*db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL) == SQLITE_OK;
}
