#include "suites/replay/csv_record.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/case.h"
#include "results/text/csv.h"
#include "results/text/dates.h"
#include "results/text/decimal.h"

/* The names are as csv_split_header gives them. */
static const struct {
    const char *format, *input, *output;
} HEADERS[] = {
    {"BurstGPT", "request_tokens", "response_tokens"},
    {"Azure", "contexttokens", "generatedtokens"},
    {"Azure", "context_tokens", "generated_tokens"},
};

static size_t column_of(const Strings *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (text_equal(names->items[i], name))
            return i;
    return SIZE_MAX;
}

bool csv_columns_read(CsvColumns *columns, const char *line, size_t length) {
    for (size_t i = 0; i < COUNT_OF(HEADERS); i++) {
        columns->separator = csv_split_header(line, length, HEADERS[i].input, &columns->names);
        columns->output = column_of(&columns->names, HEADERS[i].output);
        if (!columns->separator || columns->output == SIZE_MAX)
            continue;
        columns->format = HEADERS[i].format;
        columns->input = column_of(&columns->names, HEADERS[i].input);
        columns->time = column_of(&columns->names, "timestamp");
        return true;
    }
    return false;
}

/* Nearly every cell is only digits, which need none of the slower care. */
static bool read_digits(const char *text, double *value) {
    return !text[strspn(text, "0123456789")] && text_to_real(text, value);
}

/* A count has no decimals but zeros, so a separator before three digits marks thousands, unless the file uses
 * it for decimals. */
static bool read_count(CsvColumns *columns, const Strings *cells, size_t column, size_t *count, Error *err) {
    const char *text = cells->items[column], *mark = strpbrk(text, ".,");
    char separator = decimal_separator_of(text);
    if (!separator && mark) {
        bool is_decimal =
            columns->decimal ? *mark == columns->decimal : *mark == '.' && columns->separator == ',';
        separator = is_decimal == (*mark == '.') ? '.' : ',';
    }
    double value = NAN;
    if ((!read_digits(text, &value) && !decimal_read(text, separator, &value)) ||
        !(value >= 0 && value <= CASE_MOST_TOKENS && value == floor(value)))
        return FAIL(err, "%s is '%.24s', and must be a whole number from 0 to %d",
                    columns->names.items[column], text, CASE_MOST_TOKENS);
    *count = (size_t)value;
    return true;
}

/* A time is a number of seconds, or a date. */
static bool read_time(CsvColumns *columns, const char *text, double *time_s, Error *err) {
    if (read_digits(text, time_s))
        return true;
    if (strchr(text, ':') || !*text || !strchr("+-.,0123456789", *text) || strpbrk(text + 1, "/"))
        return date_read_seconds(text, time_s, err);
    const char *mark = strpbrk(text, ".,");
    char separator = decimal_separator_of(text);
    if (separator)
        columns->decimal = separator;
    /* Where commas separate the cells a point is decimal, and where semicolons do a comma is. */
    if (!columns->decimal && mark && columns->separator != (*mark == '.' ? ',' : ';'))
        return FAIL(err,
                    "the time '%.24s' may have decimals or thousands; write it without grouping, and with "
                    "more or fewer than three decimals",
                    text);
    if (columns->decimal)
        separator = columns->decimal;
    else if (mark)
        separator = *mark;
    return decimal_read(text, separator, time_s) ||
           FAIL(err, "the time '%.40s' is neither seconds nor a date such as " DATE_EXAMPLE, text);
}

static bool holds_no_data(const CsvColumns *columns, const Strings *cells) {
    size_t filled = 0;
    for (size_t i = 0; i < cells->count; i++)
        filled += *cells->items[i] != '\0';
    if (!filled || columns->input >= cells->count)
        return !filled;
    char *name = cells->items[columns->input];
    Strings names = {0};
    bool is_header = (*name < '0' || *name > '9') &&
                     csv_split_header(name, strlen(name), columns->names.items[columns->input], &names);
    strings_release(&names);
    return is_header;
}

bool csv_record_read(CsvColumns *columns, const Strings *cells, Record *record, Error *err) {
    *record = (Record){.time_s = NAN};
    if (holds_no_data(columns, cells))
        return true;
    bool is_timed = columns->time != SIZE_MAX;
    if (MAX(MAX(columns->input, columns->output), is_timed ? columns->time : 0) >= cells->count)
        return FAIL(err, "it has %zu of the header's %zu cells", cells->count, columns->names.count);
    /* A separator within a number would have moved the cells after it. */
    if (cells->count > columns->names.count && *cells->items[cells->count - 1])
        return FAIL(err, "it has %zu cells, and the header has %zu", cells->count, columns->names.count);
    if ((is_timed && !read_time(columns, cells->items[columns->time], &record->time_s, err)) ||
        !read_count(columns, cells, columns->input, &record->input_tokens, err) ||
        !read_count(columns, cells, columns->output, &record->output_tokens, err))
        return false;
    if (is_timed && !(record->time_s >= 0 && record->time_s < 1e11))
        return FAIL(err, "the time '%.40s' is out of range; it must count seconds",
                    cells->items[columns->time]);
    record->format = columns->format;
    /* BurstGPT lists a request that failed with no tokens in its response. */
    record->kind = record->input_tokens && record->output_tokens ? RECORD_LENGTHS : RECORD_NONE;
    return true;
}

void csv_columns_release(CsvColumns *columns) {
    strings_release(&columns->names);
}
