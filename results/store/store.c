/* Opening and migrating. */
#include "results/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "results/store/sql.h"

enum { BUSY_TIMEOUT_MS = 60000, HEADER_BYTES = 100, VERSION_OFFSET = 60, APPLICATION_OFFSET = 68 };

bool store_check_version(const Store *store, int64_t version, Error *err) {
    return (size_t)version <= store->schema->version ||
           FAIL(err,
                "%s is from a newer tokpace: its format is version %zu, and this one reads up to %zu. It "
                "was left untouched",
                store->path, (size_t)version, store->schema->version);
}

static bool check_identity(const Store *store, int64_t application, int64_t version, Error *err) {
    if (application != STORE_APPLICATION_ID || version < 0)
        return FAIL(
            err, "%s is not a tokpace store: it is another program's SQLite database. It was left untouched",
            store->path);
    return store_check_version(store, version, err);
}

static int32_t big_endian(const uint8_t *bytes) {
    return (int32_t)((uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 |
                     bytes[3]);
}

/* Reads the header without SQLite, which may recover a journal or checkpoint a log merely on opening. */
static bool check_file(const Store *store, Error *err) {
    const char *path = store->path;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT || FAIL_ERRNO(err, "cannot open the store %s", path);
    struct stat status;
    uint8_t header[HEADER_BYTES];
    ssize_t size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? read(fd, header, sizeof header) : -1;
    close(fd);
    if (size == 0)
        return true;
    if (size < HEADER_BYTES || memcmp(header, SQLITE_SIGNATURE, sizeof SQLITE_SIGNATURE) != 0)
        return FAIL(err, "%s is not a tokpace store: it is not an SQLite database. It was left untouched",
                    path);
    return check_identity(store, big_endian(header + APPLICATION_OFFSET), big_endian(header + VERSION_OFFSET),
                          err);
}

static bool stamp(Store *store, Error *err) {
    char sql[96];
    snprintf(sql, sizeof sql, "PRAGMA application_id = %d; PRAGMA user_version = %zu", STORE_APPLICATION_ID,
             store->schema->version);
    return sql_script(store, sql, err);
}

/* Runs under the write lock, since another process may have made or migrated the file meanwhile. */
static bool migrate(Store *store, Error *err) {
    const Schema *schema = store->schema;
    int64_t application = 0, version = 0, objects = 0;
    if (!sql_run(store, "PRAGMA application_id", NULL, &application, err) ||
        !sql_run(store, "PRAGMA user_version", NULL, &version, err) ||
        !sql_run(store, "SELECT count(*) FROM sqlite_master", NULL, &objects, err) ||
        ((application || version || objects) && !check_identity(store, application, version, err)))
        return false;
    for (size_t step = (size_t)version; step < schema->version; step++)
        if (!sql_script(store, schema->migrations[step], err))
            return FAIL_IN(err, "moving to format version %zu", step + 1);
    return (size_t)version == schema->version || stamp(store, err);
}

/* With an empty path, a temporary one. A store in WAL mode may say only in its log that it is newer, and
 * closing must not move that log into the file. */
static bool open_database(sqlite3 **db, const char *path, int flags) {
    /* An absolute path keeps SQLite from reading ":memory:" or "file:" as anything but a name. */
    char *name = *path ? path_absolute(path) : xstrdup(path);
    bool ok = sqlite3_open_v2(name, db, SQLITE_OPEN_READWRITE | flags, NULL) == SQLITE_OK;
    free(name);
    if (ok) {
        sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
        sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
    return ok;
}

static bool open_in_place(Store *store, const char *path, const Schema *schema, Error *err) {
    *store = (Store){.path = xstrdup(path), .schema = schema};
    if (!*path)
        return FAIL(err, "the store's name is empty");
    if (!check_file(store, err) || !file_make_parent(path, err))
        return false;
    if (!open_database(&store->db, path, SQLITE_OPEN_CREATE)) {
        /* SQLite goes on to try it for reading, which hides why a new file could not be made. */
        char *folder = path_parent(path);
        int cause = access(folder, W_OK) == 0 ? sqlite3_system_errno(store->db) : errno;
        free(folder);
        return FAIL(err, "cannot open the store %s: %s", path, strerror(cause));
    }
    if (sqlite3_db_readonly(store->db, "main"))
        return FAIL(err, "the store %s is read-only", path);
    /* The rollback journal stays: unlike WAL it keeps every commit in the one file that CI caches copy. */
    if (!sql_script(store, "PRAGMA foreign_keys = ON; BEGIN IMMEDIATE", err) ||
        !sql_end(store, migrate(store, err), err))
        return false;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return true;
}

/* Only a change shows whether the journal can be written beside the store. It is taken back. */
static bool try_writing(Store *store, Error *err) {
    bool ok = sql_begin(store, err) && stamp(store, err);
    sql_end(store, false, err);
    return ok;
}

bool store_open(Store *store, const char *path, const Schema *schema, Error *err) {
    return open_in_place(store, path, schema, err) && try_writing(store, err);
}

bool store_open_copy(Store *store, const char *path, const Schema *schema, Error *err) {
    *store = (Store){.path = xstrdup(path), .schema = schema};
    if (!file_exists(path))
        return FAIL(err, "there is no store %s", path);
    if (!check_file(store, err))
        return false;
    sqlite3 *source = NULL;
    /* For writing where that is allowed, so that the journal of a killed writer can be rolled back. */
    sqlite3_backup *backup =
        open_database(&source, path, 0) && open_database(&store->db, "", SQLITE_OPEN_CREATE)
            ? sqlite3_backup_init(store->db, "main", source, "main")
            : NULL;
    int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_CANTOPEN;
    sqlite3_backup_finish(backup);
    sqlite3_close(source);
    return (code == SQLITE_DONE || FAIL(err, "cannot read the store %s: %s", path, sqlite3_errstr(code))) &&
           migrate(store, err);
}

bool store_open_image(Store *store, const char *name, const Buf *image, const Schema *schema, Error *err) {
    *store = (Store){.path = xstrdup(name), .schema = schema};
    sqlite3_int64 size = (sqlite3_int64)image->length;
    unsigned char *bytes =
        open_database(&store->db, "", SQLITE_OPEN_CREATE) ? sqlite3_malloc64(image->length + 1) : NULL;
    if (bytes)
        memcpy(bytes, buf_text(image), image->length);
    if (!bytes ||
        sqlite3_deserialize(store->db, "main", bytes, size, size,
                            SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE) != SQLITE_OK)
        return FAIL(err, "cannot hold the store %s in memory", name);
    /* Every table takes a page, and most of them stay empty. */
    return sql_script(store, "PRAGMA page_size = 512; PRAGMA temp_store = MEMORY", err) &&
           migrate(store, err);
}

bool store_open_to_read(Store *store, const char *path, const Schema *schema, Error *err) {
    Store in_place;
    if (open_in_place(&in_place, path, schema, err)) {
        *store = in_place;
        return true;
    }
    store_close(&in_place);
    return store_open_copy(store, path, schema, err);
}

void store_close(Store *store) {
    sqlite3_close(store->db);
    free(store->path);
    *store = (Store){0};
}
