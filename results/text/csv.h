/* The rows of a CSV file that is intact, as RFC 4180 has them but with any separator. */
#pragma once

#include "common/util/buf.h"

typedef struct {
    const char *at; /* the next row; the text has LF line ends */
    size_t line;    /* its number */
    char separator;
} Csv;

/* Replaces `cells` with the next row's, without the spaces around them or the empty ones at the end. */
bool csv_read_row(Csv *csv, Strings *cells, Error *err);
