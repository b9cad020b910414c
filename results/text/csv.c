#include "results/text/csv.h"

#include "common/util/text.h"

/* As many as a spreadsheet has. */
enum { MOST_COLUMNS = 16384 };

/* Returns whether its quotes were closed. */
static bool read_cell(Csv *csv, Buf *cell) {
    bool quoted = false;
    buf_puts(cell, "");
    for (; *csv->at && (quoted || (*csv->at != csv->separator && *csv->at != '\n')); csv->at++) {
        const char *at = csv->at;
        bool doubled = quoted && *at == '"' && at[1] == '"';
        bool mark = *at == '"' && !doubled && (quoted || !cell->length);
        quoted ^= mark;
        buf_add(cell, at, !mark && (cell->length || quoted || *at != ' '));
        csv->at += doubled;
        csv->line += *at == '\n';
    }
    return !quoted;
}

bool csv_read_row(Csv *csv, Strings *cells, Error *err) {
    strings_release(cells);
    size_t line = csv->line;
    Buf cell = {0};
    bool ok = true;
    for (size_t column = 0, more = true; ok && more; column++) {
        buf_clear(&cell);
        ok = (read_cell(csv, &cell) || FAIL(err, "line %zu opens a quote that is never closed", line)) &&
             (column < MOST_COLUMNS || FAIL(err, "line %zu has more than %d cells", line, MOST_COLUMNS));
        const char *text = text_trim(cell.data);
        while (*text && cells->count <= column)
            strings_add(cells, cells->count < column ? "" : text);
        more = *csv->at == csv->separator;
        csv->at += *csv->at != '\0';
    }
    csv->line++;
    buf_release(&cell);
    return ok;
}
