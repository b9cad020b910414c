/* The SQLite database that llama-bench's SQL makes. It is read from memory, so its file is never touched. */
#pragma once

#include "common/formats/json.h"

/* Gives `take` each test as an object of its columns' texts. It may change `bytes`. */
bool llama_bench_database_each(Buf *bytes, void (*take)(void *context, const cJSON *test), void *context,
                               Error *err);
