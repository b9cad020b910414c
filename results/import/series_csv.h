/* Reads a series for `history --series`, from any CSV file that has a `value` column and perhaps a `commit`
 * column. See docs/import.md. */
#pragma once

#include "results/record/history.h"

/* Adds the series to `history`, in the file's order. A row with no value keeps its row number but gives no
 * point. The path "-" is standard input. */
bool series_file_read(History *history, const char *path, Metric metric, Error *err);
