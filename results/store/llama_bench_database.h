/* Reads the SQLite database that the output of `llama-bench -o sql` makes. The database is read from memory,
 * so its file is never touched. */
#pragma once

#include "common/formats/json.h"

/* Passes each test to `take`, as an object with the text of each column. `bytes` holds the file, and may be
 * changed. */
bool llama_bench_database_each(Buf *bytes, void (*take)(void *context, const cJSON *test), void *context,
                               Error *err);
