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

/* The rows are read twice: first to learn which decimal separator the values use, and then to add the
 * points. */
typedef struct {
    /* From the header. */
    char separator;
    size_t column_count, value_column, commit_column; /* `commit_column` is SIZE_MAX if there is none */
    const char *body;                                 /* the text after the header */
    size_t body_line;                                 /* the number of its first line */

    /* Whether any value proves a decimal point, proves a decimal comma, or is a whole number such as 980. */
    bool has_point, has_comma, has_hundreds;

    History *history;
    Series *series;
} SeriesFile;

typedef struct {
    const char *value, *commit; /* "" if the cell is empty or missing */
    size_t line, number;        /* `number` counts the data rows from 0 */
} SeriesRow;

/* The first column from `from` on that has the name, or SIZE_MAX. */
static size_t find_column(const Strings *names, const char *name, size_t from) {
    for (size_t column = from; column < names->count; column++)
        if (text_equal(names->items[column], name))
            return column;
    return SIZE_MAX;
}

static bool read_header(SeriesFile *file, const char *text, Error *err) {
    if (!*text)
        return FAIL(err, "it is empty");
    Strings names = {0};
    file->body = text;
    file->body_line = 1;
    while (!file->separator && *file->body && file->body_line <= MOST_TITLE_LINES) {
        size_t length = strcspn(file->body, "\n");
        file->separator = csv_split_header(file->body, length, "value", &names);
        file->body += file->body[length] ? length + 1 : length;
        file->body_line++;
    }
    file->column_count = names.count;
    file->value_column = find_column(&names, "value", 0);
    file->commit_column = find_column(&names, "commit", 0);
    bool has_two = file->separator && find_column(&names, "value", file->value_column + 1) != SIZE_MAX;
    strings_release(&names);
    if (!file->separator)
        return FAIL(err, "it has no 'value' column in its first %d lines; it starts '%.*s'", MOST_TITLE_LINES,
                    (int)MIN(strcspn(text, "\n"), 80), text);
    if (has_two)
        return FAIL(err, "line %zu has two 'value' columns", file->body_line - 1);
    return true;
}

/* `words` ends with NULL. */
static bool is_one_of(const char *text, const char *const *words) {
    for (; *words; words++)
        if (text_same_name(text, *words))
            return true;
    return false;
}

static bool is_missing_value(const char *text) {
    static const char *const SPELLINGS[] = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", NULL};
    return is_one_of(text, SPELLINGS);
}

/* Empty rows and a spreadsheet's totals are not data. In a file of one column, an empty row is a missing
 *
 * value. */
static bool is_data_row(const SeriesFile *file, const Strings *cells) {
    static const char *const TOTALS[] = {"total", "grand total", "sum", "average", "mean", "median", NULL};
    for (size_t column = 0; column < cells->count; column++)
        if (*cells->items[column])
            return column == file->value_column || !is_one_of(cells->items[column], TOTALS);
    return file->column_count == 1;
}

static const char *cell_at(const Strings *cells, size_t column) {
    return column < cells->count ? cells->items[column] : "";
}

static bool check_width(const SeriesFile *file, const Strings *cells, size_t line, Error *err) {
    for (size_t column = file->column_count; column < cells->count; column++) {
        if (!*cells->items[column])
            continue;
        error_set(err, "line %zu has more cells than the header", line);
        if (file->separator == ',')
            error_append(err,
                         "; if its numbers have commas, put them in quotes, or separate the columns with "
                         "semicolons (a header of one column is then 'value;')");
        return false;
    }
    return true;
}

/* Calls `take` for each data row, until a row is malformed or `take` fails. */
static bool for_each_row(SeriesFile *file, bool (*take)(SeriesFile *file, const SeriesRow *row, Error *err),
                         Error *err) {
    CsvReader reader;
    csv_reader_init(&reader, file->body, strlen(file->body), file->separator, file->body_line);
    Strings cells = {0};
    size_t row_count = 0;
    bool ok = true;
    while (ok && reader.at < reader.end) {
        size_t line = reader.line;
        ok = csv_reader_next(&reader, &cells, err) && check_width(file, &cells, line, err);
        if (ok && is_data_row(file, &cells)) {
            SeriesRow row = {.value = cell_at(&cells, file->value_column),
                             .commit = cell_at(&cells, file->commit_column),
                             .line = line,
                             .number = row_count++};
            ok = take(file, &row, err);
        }
    }
    strings_release(&cells);
    csv_reader_release(&reader);
    return ok;
}

static bool survey_row(SeriesFile *file, const SeriesRow *row, Error *err) {
    if (row->number >= MOST_ROWS)
        return FAIL(err, "it has more than %d rows", MOST_ROWS);
    char separator = decimal_separator_of(row->value);
    if (separator == '.')
        file->has_point = true;
    else if (separator == ',')
        file->has_comma = true;
    else if (strspn(row->value, "0123456789") == 3 && !row->value[3])
        file->has_hundreds = true;
    return true;
}

/* The decimal separator of a value in this file, or 0 if it is ambiguous. */
static char settle_decimal_separator(const SeriesFile *file, const char *value) {
    char own = decimal_separator_of(value);
    if (own)
        return own;
    if (!strpbrk(value, ".,"))
        return '.';
    /* The value is one such as 1.234, so the other values must decide. */
    if (file->has_point != file->has_comma)
        return file->has_point ? '.' : ',';
    /* They disagree, or one such as 980 suggests that 1.234 is a thousand and more. */
    if (file->has_point || (file->has_hundreds && file->separator != ','))
        return 0;
    /* They say nothing. Semicolons between cells go with decimal commas, and the others with points. */
    char usual = file->separator == ';' ? ',' : '.';
    if (!strchr(value, usual))
        return 0;
    return usual;
}

static bool add_point(SeriesFile *file, const SeriesRow *row, Error *err) {
    if (is_missing_value(row->value))
        return true;
    char separator = settle_decimal_separator(file, row->value);
    if (!separator)
        return FAIL(
            err,
            "line %zu: '%s' may have decimals or thousands, and no other value settles which; save the "
            "values without separators of thousands, and not with three decimals",
            row->line, row->value);
    double value = NAN;
    if (!decimal_read(row->value, separator, &value))
        return FAIL(err, "line %zu: '%.60s' is not a number", row->line, row->value);
    History *history = file->history;
    Series *series = file->series;
    *PUSH(series->points, series->count) =
        (SeriesPoint){value, NAN, NAN, NAN, (uint32_t)history->source_count};
    *PUSH(history->sources, history->source_count) =
        (RunSource){"", .target = series->target, .place = row->number,
                    .version = *row->commit ? string_table_keep(&history->texts, row->commit) : NULL};
    return true;
}

static bool read_series(SeriesFile *file, const char *text, Error *err) {
    if (!read_header(file, text, err) || !for_each_row(file, survey_row, err) ||
        !for_each_row(file, add_point, err))
        return false;
    return file->series->count || FAIL(err, "it has no values");
}

bool series_file_read(History *history, const char *path, Metric metric, Error *err) {
    history->from_file = true;
    Series *series = PUSH(history->series, history->series_count);
    *series = (Series){string_table_keep(&history->texts, path_name(path)), "", .metric = metric};
    SeriesFile file = {.history = history, .series = series};
    Buf text = {0};
    bool ok = file_read_text(text_equal(path, "-") ? "/dev/stdin" : path, LARGEST_BYTES, &text, err);
    if (ok && !read_series(&file, text.data, err))
        ok = FAIL_IN(err, "%s", paste_name(path));
    buf_release(&text);
    return ok;
}
