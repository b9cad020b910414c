/* Imports `llama-bench -o csv`, as it is printed or as a spreadsheet saves it again. The table may stand
 * among other text, so each line after a header is tried as one row. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_bench.h"
#include "results/text/csv.h"
#include "results/text/decimal.h"

typedef struct {
    char separator; /* 0 until a header is found */
    Strings columns;
} CsvHeader;

/* Replaces `header` if the line is a header of llama-bench's. */
static bool read_header(CsvHeader *header, const char *line, size_t length) {
    static Regex rate_column = {.pattern = "(?i)avg[_ ]ts(?!\":)"};
    /* An SQL statement lists the same columns. */
    if (!regex_find(&rate_column, line, length, 0, NULL) || memmem(line, length, "INSERT INTO", 11))
        return false;
    Strings columns = {0};
    char separator = csv_split_header(line, length, "avg_ts", &columns);
    if (!separator || !strings_contain(&columns, "n_prompt") || !strings_contain(&columns, "n_gen")) {
        strings_release(&columns);
        return false;
    }
    strings_release(&header->columns);
    *header = (CsvHeader){separator, columns};
    return true;
}

/* NULL if there is no such column. */
static const char *value_of(const CsvHeader *header, const Strings *values, const char *column) {
    for (size_t i = 0; i < values->count; i++)
        if (text_equal(header->columns.items[i], column))
            return values->items[i];
    return NULL;
}

/* The decimal separator that the row's real numbers show, or else the one that goes with the cells'
 * separator. */
static char row_decimal_separator(const CsvHeader *header, const Strings *values) {
    static const char *const REAL_COLUMNS[] = {"avg_ts", "stddev_ts", "avg_ns"};
    for (size_t i = 0; i < COUNT_OF(REAL_COLUMNS); i++) {
        const char *text = value_of(header, values, REAL_COLUMNS[i]);
        if (text && decimal_separator_of(text))
            return decimal_separator_of(text);
    }
    return header->separator == ';' ? ',' : '.';
}

/* Whether the value stays a string although it reads as `number`. A commit id may be all digits, for one. */
static bool stays_text(const char *column, double number) {
    static const char *const TEXT_COLUMNS[] = {"build_commit",   "cpu_info",   "gpu_info",
                                               "model_filename", "model_type", "test_time"};
    for (size_t i = 0; i < COUNT_OF(TEXT_COLUMNS); i++)
        if (text_equal(column, TEXT_COLUMNS[i]))
            return true;
    /* Its default is "0.00", which a spreadsheet may save as "0" or "0,00". */
    return text_equal(column, "tensor_split") && number != 0;
}

/* Spreadsheets and pandas add such columns. */
static bool is_index_column(const char *name) {
    return !*name || text_after(name, "unnamed") || text_equal(name, "index");
}

/* Returns the row as the JSON object that llama-bench would have printed for it. */
static cJSON *row_as_test(const CsvHeader *header, const Strings *values) {
    char row_separator = row_decimal_separator(header, values);
    cJSON *test = cJSON_CreateObject();
    for (size_t i = 0; i < values->count; i++) {
        const char *name = header->columns.items[i], *text = values->items[i];
        if (is_index_column(name))
            continue;
        char separator = decimal_separator_of(text);
        if (!separator)
            separator = row_separator;
        double number = 0;
        if (decimal_read(text, separator, &number) && !stays_text(name, number))
            cJSON_AddNumberToObject(test, name, number);
        else
            json_add_text(test, name, text);
    }
    return test;
}

/* A spreadsheet that expects decimal commas takes 210.506083 for a whole number. The rate times the test's
 * time is then far more than the test's tokens. */
static bool lost_its_decimal_point(const cJSON *test) {
    double tokens = json_number(test, "n_prompt", NAN) + json_number(test, "n_gen", NAN);
    double implied_tokens = json_number(test, "avg_ts", NAN) * json_number(test, "avg_ns", NAN) / 1e9;
    return tokens > 0 && implied_tokens > 500 * tokens;
}

static void add_row(SummaryTable *summary, const CsvHeader *header, const Strings *values, size_t at) {
    /* Every test has a time and a model, and a row of totals has neither. */
    if (text_equal(value_of(header, values, "test_time"), "") &&
        text_equal(value_of(header, values, "model_type"), ""))
        return;
    cJSON *test = row_as_test(header, values);
    if (lost_its_decimal_point(test))
        importer_refuse(
            summary, xprintf("the avg_ts '%.40s' does not fit its avg_ns. A spreadsheet may have taken its "
                             "decimal point for a separator of thousands; import llama-bench's own file",
                             value_of(header, values, "avg_ts")));
    else
        llama_bench_add_test(summary, test, at);
    cJSON_Delete(test);
}

static bool fits_header(const CsvHeader *header, const Strings *values) {
    for (size_t i = 0; i < values->count; i++)
        if (strlen(values->items[i]) >= LONGEST_VALUE)
            return false;
    return values->count == header->columns.count;
}

/* Whether a line that does not fit the header is a damaged row, and not prose, JSON or SQL. */
static bool is_damaged_row(const CsvHeader *header, const char *line, size_t length) {
    static Regex json_or_sql = {.pattern = "\":|', '|INSERT"};
    size_t cells = 1;
    for (size_t i = 0; i < length; i++)
        if (line[i] == header->separator)
            cells++;
    return cells > MAX(header->columns.count / 2, 2) && !regex_find(&json_or_sql, line, length, 0, NULL);
}

static void read_row(SummaryTable *summary, const CsvHeader *header, const char *line, size_t length,
                     size_t at) {
    Strings values = {0};
    if (csv_split_line(line, length, header->separator, &values) && fits_header(header, &values))
        add_row(summary, header, &values, at);
    else if (is_damaged_row(header, line, length))
        importer_warn(summary, "bad-row", "Such rows were left out. A number with a comma needs quotes.",
                      xprintf("has a row that does not fit the %zu columns of its header: '%.*s'",
                              header->columns.count, (int)MIN(length, 40), line));
    strings_release(&values);
}

static void read_text(SummaryTable *summary, const char *text) {
    CsvHeader header = {0};
    for (const char *line = text; *line && !importer_is_refused(summary);) {
        size_t length = strcspn(line, "\n");
        if (!read_header(&header, line, length) && header.separator)
            read_row(summary, &header, line, length, (size_t)(line - text));
        line += length + strspn(line + length, "\n");
    }
    strings_release(&header.columns);
}

const Importer LLAMA_BENCH_CSV = {"llama-bench CSV", .read_text = read_text};
