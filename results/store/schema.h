/* The store's format, which is a number. schema.sql makes a store of the first format, and migrations/N.sql
 * moves a store from format N - 1 to format N. The latest format is the last one that has a file. */
#pragma once

#include <stdint.h>

#include "common/embedded/embedded.h"

/* Every SQLite file starts with this text and its NUL. */
#define SQLITE_SIGNATURE "SQLite format 3"
/* "TKPC", which SQLite's application_id holds in every store. */
enum { STORE_APPLICATION_ID = 0x544B5043 };
/* Lower formats were never released, and are refused. */
enum { STORE_FIRST_FORMAT = 5 };

/* Where to find the scripts. Tests give files of their own. */
typedef struct {
    const EmbeddedFile *files;
} Schema;

extern const Schema STORE_SCHEMA;

/* The SQL that brings a store to `format`, or NULL if there is no such format. */
const char *schema_script(const Schema *schema, int64_t format);
int64_t schema_latest_format(const Schema *schema);
