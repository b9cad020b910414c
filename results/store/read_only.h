/* Opens an SQLite file only to read it, with the rows that are still in its write-ahead log. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

/* Whether a file that starts with these bytes is a database in WAL mode. */
bool database_is_in_wal_mode(const char *header, size_t length);
/* It changes no row and makes no file, so it also works in a read-only folder. Close `*db` even on
 * failure. */
bool database_open_read_only(const char *path, sqlite3 **db);
