/* Opens a store, checks that the file is one, and migrates it. save.c has the rest of store.h. */
#include "results/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "results/store/read_only.h"
#include "results/store/sql.h"
#include "results/store/sql_functions.h"

enum { BUSY_TIMEOUT_MS = 60000 };
/* The size of an SQLite file's header, and where it has user_version and application_id. */
enum { HEADER_BYTES = 100, FORMAT_OFFSET = 60, APPLICATION_OFFSET = 68 };

bool store_check_format(const Store *store, int64_t format, Error *err) {
    int64_t latest = schema_latest_format(store->schema);
    if (format > latest)
        return FAIL(err,
                    "%s is from a newer tokpace: its format is version %" PRId64
                    ", and this one reads up to %" PRId64 ". It was left untouched",
                    store->path, format, latest);
    if (format < STORE_FIRST_FORMAT)
        return FAIL(err,
                    "%s is from a tokpace that was never released: its format is version %" PRId64
                    ", and the oldest that can be read is %d. It was left untouched; move it away, or name "
                    "another store with --db",
                    store->path, format, STORE_FIRST_FORMAT);
    return true;
}

static bool check_identity(const Store *store, int64_t application, int64_t format, Error *err) {
    if (application != STORE_APPLICATION_ID || format < 0)
        return FAIL(
            err, "%s is not a tokpace store: it is another program's SQLite database. It was left untouched",
            store->path);
    return store_check_format(store, format, err);
}

static int32_t big_endian(const uint8_t *bytes) {
    return (int32_t)((uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 |
                     bytes[3]);
}

/* Checks the file's header without SQLite, which can change a file merely by opening it: it recovers journals
 * and checkpoints logs. A missing or empty file passes. */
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
    return check_identity(store, big_endian(header + APPLICATION_OFFSET), big_endian(header + FORMAT_OFFSET),
                          err);
}

static bool write_identity(Store *store, Error *err) {
    char sql[96];
    snprintf(sql, sizeof sql, "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
             STORE_APPLICATION_ID, schema_latest_format(store->schema));
    return sql_script(store, sql, err);
}

/* Brings the store to the latest format. The identity is checked again here, under the write lock, since
 * another process may have made or migrated the file after check_file. */
static bool migrate(Store *store, Error *err) {
    int64_t application = 0, format = 0, objects = 0;
    if (!sql_integer(store, "PRAGMA application_id", NULL, &application, err) ||
        !sql_integer(store, "PRAGMA user_version", NULL, &format, err) ||
        !sql_integer(store, "SELECT count(*) FROM sqlite_master", NULL, &objects, err))
        return false;
    bool is_empty = !application && !format && !objects;
    if (!is_empty && !check_identity(store, application, format, err))
        return false;
    int64_t latest = schema_latest_format(store->schema);
    for (int64_t next = is_empty ? STORE_FIRST_FORMAT : format + 1; next <= latest; next++)
        if (!sql_script(store, schema_script(store->schema, next), err))
            return FAIL_IN(err, "moving to format version %" PRId64, next);
    return format == latest || write_identity(store, err);
}

/* An empty path opens a temporary database. Closing does not checkpoint: a newer tokpace's store may be in
 * WAL mode and show its format only in the log, and refusing that store must not move the log into
 * the file. */
static bool open_database(sqlite3 **db, const char *path, int flags) {
    /* An absolute path keeps SQLite from reading ":memory:" or "file:" as anything but a name. */
    char *name = *path ? path_absolute(path) : xstrdup(path);
    bool ok = sqlite3_open_v2(name, db, SQLITE_OPEN_READWRITE | flags, NULL) == SQLITE_OK;
    free(name);
    if (ok) {
        sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
        sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
    return ok && sql_functions_add(*db);
}

static bool open_in_place(Store *store, const char *path, const Schema *schema, Error *err) {
    *store = (Store){.path = xstrdup(path), .schema = schema};
    if (!*path)
        return FAIL(err, "the store's name is empty");
    if (!check_file(store, err) || !file_make_parent(path, err))
        return false;
    if (!open_database(&store->db, path, SQLITE_OPEN_CREATE)) {
        /* After a failure SQLite tries to open the file read-only, and that errno hides why a new file could
         * not be made. */
        char *folder = path_parent(path);
        int cause = access(folder, W_OK) == 0 ? sqlite3_system_errno(store->db) : errno;
        free(folder);
        return FAIL(err, "cannot open the store %s: %s", path, strerror(cause));
    }
    if (sqlite3_db_readonly(store->db, "main"))
        return FAIL(err, "the store %s is read-only", path);
    /* The store keeps SQLite's rollback journal. Unlike WAL, that leaves every commit in the one file that CI
     * caches copy. */
    if (!sql_script(store, "PRAGMA foreign_keys = ON; BEGIN IMMEDIATE", err) ||
        !sql_end(store, migrate(store, err), err))
        return false;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return true;
}

/* Makes a change and rolls it back, since nothing else shows whether SQLite can write its journal beside the
 * store. */
static bool try_writing(Store *store, Error *err) {
    bool ok = sql_begin(store, err) && write_identity(store, err);
    sql_end(store, false, err);
    return ok;
}

bool store_open(Store *store, const char *path, const Schema *schema, Error *err) {
    return open_in_place(store, path, schema, err) && try_writing(store, err);
}

/* Opens for writing where that is allowed, so that a killed writer's journal is rolled back. */
static bool open_source(sqlite3 **db, const char *path) {
    char *folder = path_parent(path);
    bool is_writable = access(path, W_OK) == 0 && access(folder, W_OK) == 0;
    free(folder);
    return is_writable ? open_database(db, path, 0) : database_open_read_only(path, db);
}

bool store_open_copy(Store *store, const char *path, const Schema *schema, Error *err) {
    *store = (Store){.path = xstrdup(path), .schema = schema};
    if (!file_exists(path))
        return FAIL(err, "there is no store %s", path);
    if (!check_file(store, err))
        return false;
    sqlite3 *source = NULL;
    sqlite3_backup *backup = NULL;
    if (open_source(&source, path) && open_database(&store->db, "", SQLITE_OPEN_CREATE))
        backup = sqlite3_backup_init(store->db, "main", source, "main");
    int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_CANTOPEN;
    sqlite3_backup_finish(backup);
    sqlite3_close(source);
    if (code != SQLITE_DONE)
        return FAIL(err, "cannot read the store %s: %s", path, sqlite3_errstr(code));
    return migrate(store, err);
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
    /* Small pages keep a rescued run short: every table takes a page, and most tables stay empty. */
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
