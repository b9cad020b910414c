/* Reads the SQLite database that the output of `llama-bench -o sql` makes. The database is never changed. */
#pragma once

#include "common/formats/json.h"

/* Gets each test, as an object with the text of each column. It returns false to end the reading early. */
typedef bool TakeTest(void *context, const cJSON *test);

/* Whether `bytes` start as an SQLite database does. */
bool llama_bench_database_starts(const char *bytes);
/* Whether `path` is a regular file that starts so. */
bool llama_bench_database_is_at(const char *path);

/* Reads a file, with the tests that are still in its write-ahead log. */
bool llama_bench_database_read_file(const char *path, TakeTest *take, void *context, Error *err);
/* Reads a database that came through a pipe, and so has no log. `bytes` may be changed. */
bool llama_bench_database_read_bytes(Buf *bytes, TakeTest *take, void *context, Error *err);
