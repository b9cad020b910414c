/* Reads the rows of a trace in CSV, such as BurstGPT's or Azure's. Columns are found by their names. */
#pragma once

#include "suites/replay/record.h"

typedef struct {
    const char *format; /* NULL until the header has been read */
    char separator;
    char decimal; /* the decimal separator, once a number has shown it; or 0 */
    Strings names;
    size_t time, input, output; /* columns; `time` is SIZE_MAX if there is none */
} CsvColumns;

/* Fills in a zeroed CsvColumns if the line is a header. */
bool csv_columns_read(CsvColumns *columns, const char *line, size_t length);
/* `cells` is a row under that header. An empty row, or the header again, leaves the record's `format` NULL.
 */
bool csv_record_read(CsvColumns *columns, const Strings *cells, Record *record, Error *err);
void csv_columns_release(CsvColumns *columns);
