#include "results/store/llama_bench_database.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/util/text.h"
#include "results/store/read_only.h"
#include "results/store/schema.h"

enum { HEADER_BYTES = 100, WRITE_FORMAT_OFFSET = 18, READ_FORMAT_OFFSET = 19, LONGEST_CELL = 1 << 16 };

typedef struct {
    TakeTest *take;
    void *context;
    Strings tables;
    bool was_ended; /* by `take` */
} DatabaseReader;

bool llama_bench_database_starts(const char *bytes) {
    return text_equal(bytes, SQLITE_SIGNATURE);
}

bool llama_bench_database_is_at(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char start[sizeof SQLITE_SIGNATURE + 1] = "";
    bool is_database = fread(start, sizeof SQLITE_SIGNATURE, 1, file) && llama_bench_database_starts(start);
    fclose(file);
    return is_database;
}

static int take_table(void *context, int count, char **cells, char **names) {
    (void)count, (void)names;
    strings_add(&((DatabaseReader *)context)->tables, cells[0]);
    return 0;
}

static int take_test(void *context, int count, char **cells, char **names) {
    DatabaseReader *reader = context;
    cJSON *test = cJSON_CreateObject();
    for (int i = 0; i < count; i++)
        if (cells[i])
            json_add_text(test, names[i], cells[i]);
    reader->was_ended = !reader->take(reader->context, test);
    cJSON_Delete(test);
    return reader->was_ended;
}

/* Closes `db`. `is_open` is false if opening it failed. */
static bool read_tests(sqlite3 *db, bool is_open, TakeTest *take, void *context, Error *err) {
    DatabaseReader reader = {.take = take, .context = context};
    /* Cells are limited in length, since a computed column could be of any size. */
    bool ok = is_open && sqlite3_limit(db, SQLITE_LIMIT_LENGTH, LONGEST_CELL) >= 0 &&
              !sqlite3_exec(db, "SELECT name FROM sqlite_master WHERE type = 'table' AND name IS NOT NULL",
                            take_table, &reader, NULL);
    /* llama-bench has used both names for its table, and one database can hold both. */
    bool has_test = strings_contain(&reader.tables, "test");
    bool has_llama_bench = strings_contain(&reader.tables, "llama_bench");
    if (ok && has_test)
        ok = sqlite3_exec(db, "SELECT * FROM test", take_test, &reader, NULL) == SQLITE_OK;
    if (ok && has_llama_bench)
        ok = sqlite3_exec(db, "SELECT * FROM llama_bench", take_test, &reader, NULL) == SQLITE_OK;
    if (reader.was_ended)
        ok = true;
    else if (!ok)
        error_set(err, "cannot read the SQLite database: %s", sqlite3_errmsg(db));
    else if (!has_test && !has_llama_bench)
        ok = FAIL(err, strings_contain(&reader.tables, "figures")
                           ? "it is a tokpace store, which 'tokpace merge' reads"
                           : "the SQLite database has neither of llama-bench's tables, llama_bench and test");
    strings_release(&reader.tables);
    sqlite3_close(db);
    return ok;
}

bool llama_bench_database_read_file(const char *path, TakeTest *take, void *context, Error *err) {
    sqlite3 *db = NULL;
    bool is_open = database_open_read_only(path, &db);
    return read_tests(db, is_open, take, context, err);
}

bool llama_bench_database_read_bytes(Buf *bytes, TakeTest *take, void *context, Error *err) {
    if (bytes->length < HEADER_BYTES)
        return FAIL(err, "the SQLite database is cut short");
    /* A database in memory cannot be in WAL mode. */
    bytes->data[WRITE_FORMAT_OFFSET] = bytes->data[READ_FORMAT_OFFSET] = 1;
    sqlite3 *db = NULL;
    sqlite3_int64 size = (sqlite3_int64)bytes->length;
    bool is_open =
        !sqlite3_open(":memory:", &db) && !sqlite3_deserialize(db, "main", (unsigned char *)bytes->data, size,
                                                               size, SQLITE_DESERIALIZE_READONLY);
    return read_tests(db, is_open, take, context, err);
}
