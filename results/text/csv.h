/* Reads CSV row by row, with libcsv. */
#pragma once

#include <csv.h>

#include "common/util/buf.h"

typedef struct {
    const char *at, *end; /* the text that is still to be read */
    size_t line;          /* the number of the line at `at` */
    struct csv_parser parser;
} CsvReader;

/* `text` has LF line ends, and must outlive the reader. `first_line` is its line number, for messages. */
void csv_reader_init(CsvReader *reader, const char *text, size_t length, char separator, size_t first_line);
/* Replaces `cells` with those of the next row, without the spaces around them. An empty line has no cells.
 * There is a next row while `at` is before `end`. */
bool csv_reader_next(CsvReader *reader, Strings *cells, Error *err);
void csv_reader_release(CsvReader *reader);

/* Replaces `cells` with those of a row that is one line. Returns false if the line is not a whole row. */
bool csv_split_line(const char *line, size_t length, char separator, Strings *cells);
/* Tries a tab, a semicolon and a comma as the separator of `line`. Returns the first that gives a column
 * named `column`, or 0. `names` gets the names in lower case and with '_' for a space, as in "avg_ts". */
char csv_split_header(const char *line, size_t length, const char *column, Strings *names);
