#include "results/text/csv.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

/* As many as a spreadsheet has. */
enum { MOST_COLUMNS = 16384 };

typedef struct {
    Strings *cells;
    bool ended, too_wide;
} RowInProgress;

static void take_cell(void *text, size_t length, void *context) {
    RowInProgress *row = context;
    if (row->cells->count == MOST_COLUMNS)
        row->too_wide = true;
    else
        strings_add(row->cells, length ? text_trim(text) : "");
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    ((RowInProgress *)context)->ended = true;
}

void csv_reader_init(CsvReader *reader, const char *text, size_t length, char separator, size_t first_line) {
    *reader = (CsvReader){.at = text, .end = text + length, .line = first_line};
    csv_init(&reader->parser, CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&reader->parser, (unsigned char)separator);
    /* libcsv grows its buffer by a fixed step, which would take quadratic time for a huge cell. */
    csv_set_blk_size(&reader->parser, 128 + length / 16);
}

/* Outside its strict mode, libcsv fails only when memory is gone. */
static void parse(CsvReader *reader, const char *text, size_t length, RowInProgress *row) {
    if (csv_parse(&reader->parser, text, length, take_cell, end_row, row) != length)
        abort();
}

bool csv_reader_next(CsvReader *reader, Strings *cells, Error *err) {
    strings_release(cells);
    RowInProgress row = {.cells = cells};
    size_t first_line = reader->line;
    /* libcsv gets one line at a time, so that it stops at the end of the row. */
    do {
        const char *newline = memchr(reader->at, '\n', (size_t)(reader->end - reader->at));
        parse(reader, reader->at, (size_t)((newline ? newline : reader->end) - reader->at), &row);
        parse(reader, "\n", 1, &row);
        reader->at = newline ? newline + 1 : reader->end;
        reader->line++;
    } while (!row.ended && reader->at < reader->end);
    if (!row.ended)
        return FAIL(err, "line %zu opens a quote that is never closed", first_line);
    if (row.too_wide)
        return FAIL(err, "line %zu has more than %d cells", first_line, MOST_COLUMNS);
    return true;
}

void csv_reader_release(CsvReader *reader) {
    csv_free(&reader->parser);
}

bool csv_split_line(const char *line, size_t length, char separator, Strings *cells) {
    CsvReader reader;
    Error ignored;
    csv_reader_init(&reader, line, length, separator, 1);
    bool is_whole = csv_reader_next(&reader, cells, &ignored);
    csv_reader_release(&reader);
    return is_whole;
}

static void normalise_name(char *name) {
    text_lower(name);
    for (; *name; name++)
        if (*name == ' ')
            *name = '_';
}

char csv_split_header(const char *line, size_t length, const char *column, Strings *names) {
    for (const char *separator = "\t;,"; *separator; separator++) {
        /* A header of one column has no separator, and counts as having commas. */
        if (*separator != ',' && !memchr(line, *separator, length))
            continue;
        if (!csv_split_line(line, length, *separator, names))
            continue;
        for (size_t i = 0; i < names->count; i++)
            normalise_name(names->items[i]);
        if (strings_contain(names, column))
            return *separator;
    }
    return 0;
}
