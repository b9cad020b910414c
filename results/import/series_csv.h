/* A series from any CSV file with a `value` column, and perhaps a `commit` one. See docs/import.md. */
#pragma once

#include "results/record/history.h"

/* Adds it, in the file's order. A row with no value keeps its number and is no point. "-" is standard input.
 */
bool series_file_read(History *history, const char *path, Metric metric, Error *err);
