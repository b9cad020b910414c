#include "results/import/series_csv.h"

#include <math.h>
#include <string.h>

#include "common/formats/text_file.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/text/csv.h"
#include "results/text/decimal.h"
#include "results/text/paste.h"

#define LARGEST_BYTES ((size_t)256 << 20)
enum { MOST_ROWS = 1000000, MOST_TITLE_LINES = 100 };

typedef struct {
    Csv rows; /* at the first after the header */
    size_t columns, value_at, commit_at;
    /* What the values show: each decimal mark, and a whole number too small to have a group. */
    bool has_point, has_comma, has_hundreds;
} Table;

static size_t column_named(const Strings *cells, const char *name, size_t from) {
    for (size_t column = from; column < cells->count; column++)
        if (text_same_name(cells->items[column], name))
            return column;
    return SIZE_MAX;
}

/* Returns the separator with which the line has a `value` cell, or 0. A line with none gets the comma. */
static char split_header(const char *line, Strings *cells, Error *err) {
    for (const char *each = "\t;,"; *each; each++)
        if ((*each == ',' || strchr(line, *each)) && csv_read_row(&(Csv){line, 1, *each}, cells, err) &&
            column_named(cells, "value", 0) != SIZE_MAX)
            return *each;
    return 0;
}

static bool find_header(Table *table, const char *text, Error *err) {
    Csv *rows = &table->rows;
    *rows = (Csv){text, 1, 0};
    Strings cells = {0};
    for (; !rows->separator && *rows->at && rows->line <= MOST_TITLE_LINES; rows->line++) {
        char *line = xstrndup(rows->at, strcspn(rows->at, "\n"));
        rows->separator = split_header(line, &cells, err);
        rows->at += strlen(line) + (rows->at[strlen(line)] != '\0');
        /* The last columns may have no names. */
        table->columns = cells.count;
        for (size_t end = strlen(line); end && line[end - 1] == rows->separator; end--)
            table->columns++;
        free(line);
    }
    table->value_at = column_named(&cells, "value", 0);
    table->commit_at = column_named(&cells, "commit", 0);
    bool ok =
        (*text || FAIL(err, "it is empty")) &&
        (rows->separator || FAIL(err, "it has no 'value' column in its first %d lines; it starts '%.*s'",
                                 MOST_TITLE_LINES, (int)MIN(strcspn(text, "\n"), 80), text)) &&
        (column_named(&cells, "value", table->value_at + 1) == SIZE_MAX ||
         FAIL(err, "line %zu has two 'value' columns", rows->line - 1));
    strings_release(&cells);
    return ok;
}

static bool is_one_of(const char *text, const char *const *words) {
    while (*words && !text_same_name(text, *words))
        words++;
    return *words;
}

static bool is_blank(const char *text) {
    static const char *const BLANKS[] = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", NULL};
    return is_one_of(text, BLANKS);
}

/* Spacing and a spreadsheet's totals are no rows. With only one column, an empty line is a missing value. */
static bool is_row(const Table *table, const Strings *cells) {
    static const char *const TOTALS[] = {"total", "grand total", "sum", "average", "mean", "median", NULL};
    size_t first = 0;
    while (first < cells->count && !*cells->items[first])
        first++;
    return first == cells->count ? table->columns == 1
                                 : first == table->value_at || !is_one_of(cells->items[first], TOTALS);
}

static const char *cell_at(const Strings *cells, size_t column) {
    return column < cells->count ? cells->items[column] : "";
}

static bool check_width(const Table *table, const Strings *cells, size_t line, Error *err) {
    if (cells->count <= table->columns)
        return true;
    error_set(err, "line %zu has more cells than the header", line);
    if (table->rows.separator == ',')
        error_append(err, "; if its numbers have commas, put them in quotes, or separate the columns with "
                          "semicolons (a header of one column is then 'value;')");
    return false;
}

/* Checks the rows' shape, and notes what their values show. */
static bool survey(Table *table, Error *err) {
    Csv csv = table->rows;
    Strings cells = {0};
    bool ok = true;
    for (size_t rows = 0; ok && *csv.at;) {
        size_t line = csv.line;
        ok = csv_read_row(&csv, &cells, err) && check_width(table, &cells, line, err) &&
             ((rows += is_row(table, &cells)) <= MOST_ROWS ||
              FAIL(err, "it has more than %d rows", MOST_ROWS));
        const char *text = cell_at(&cells, table->value_at);
        char mark = decimal_mark_of(text);
        table->has_point |= mark == '.';
        table->has_comma |= mark == ',';
        table->has_hundreds |= strspn(text, "0123456789") == 3 && !text[3];
    }
    strings_release(&cells);
    return ok;
}

/* The decimal mark for a value such as 1.234, or 0 if it cannot be told. Where no other value shows it, only
 * the mark that goes with the separator is believed. */
static char settle_mark(const Table *table, const char *text) {
    if (table->has_point != table->has_comma)
        return table->has_point ? '.' : ',';
    char separator = table->rows.separator, usual = separator == ';' ? ',' : '.';
    bool doubtful = table->has_point || (table->has_hundreds && separator != ',');
    return (char)(!strpbrk(text, ".,") || (strchr(text, usual) && !doubtful) ? usual : 0);
}

static bool read_value(const Table *table, const char *text, size_t line, double *value, Error *err) {
    char mark = decimal_mark_of(text);
    if (!mark && !(mark = settle_mark(table, text)))
        return FAIL(
            err,
            "line %zu: '%s' may have decimals or thousands, and no other value settles which; save the "
            "values without separators of thousands, and not with three decimals",
            line, text);
    return decimal_read(text, mark, value) || FAIL(err, "line %zu: '%.60s' is not a number", line, text);
}

static bool read_rows(History *history, Series *series, const Table *table, Error *err) {
    Csv csv = table->rows;
    Strings cells = {0};
    bool ok = true;
    for (size_t row = 0; ok && *csv.at; row += is_row(table, &cells)) {
        size_t line = csv.line;
        ok = csv_read_row(&csv, &cells, err);
        const char *text = cell_at(&cells, table->value_at), *commit = cell_at(&cells, table->commit_at);
        double value = NAN;
        if (!ok || !is_row(table, &cells) || is_blank(text) ||
            !(ok = read_value(table, text, line, &value, err)))
            continue;
        *PUSH(series->points, series->count) =
            (SeriesPoint){value, NAN, NAN, NAN, (uint32_t)history->source_count};
        *PUSH(history->sources, history->source_count) =
            (RunSource){"", .target = series->target, .place = row,
                        .version = *commit ? string_table_keep(&history->texts, commit) : NULL};
    }
    strings_release(&cells);
    return ok && (series->count || FAIL(err, "it has no values"));
}

bool series_file_read(History *history, const char *path, Metric metric, Error *err) {
    Buf text = {0};
    Table table = {0};
    history->from_file = true;
    Series *series = PUSH(history->series, history->series_count);
    *series = (Series){string_table_keep(&history->texts, path_name(path)), "", .metric = metric};
    bool ok = file_read_text(text_equal(path, "-") ? "/dev/stdin" : path, LARGEST_BYTES, &text, err) &&
              ((find_header(&table, text.data, err) && survey(&table, err) &&
                read_rows(history, series, &table, err)) ||
               FAIL_IN(err, "%s", paste_name(path)));
    buf_release(&text);
    return ok;
}
