/* Imports the table that NVIDIA's AIPerf prints, and that of its forerunner GenAI-Perf, which has no medians.
 *
 *     ┃                   Metric ┃   avg ┃   min ┃   max ┃   p99 ┃   p90 ┃   p50 ┃  std ┃
 *     │ Time to First Token (ms) │ 51.00 │ 48.00 │ 56.00 │ 55.00 │ 53.00 │ 50.00 │ 1.50 │
 */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/importer.h"
#include "results/text/decimal.h"

/* A table becomes an object with a member for each row, and in that a member for each column. The inter-token
 * latency is the mean gap of each request. That gives a generation rate, but no percentiles of single gaps.
 */
static const JsonFigure FIGURES[] = {
    {"time to first token (ms).p50", 1, METRIC_TTFT_MS, false},
    {"time to first token (ms).p90", 1, METRIC_TTFT_P90_MS, false},
    {"time to first token (ms).p99", 1, METRIC_TTFT_P99_MS, false},
    {"request latency (ms).p50", 1, METRIC_E2E_MS, false},
    {"inter token latency (ms).p50", 1000, METRIC_GEN_TPS, true},
    {"output token throughput (tokens/sec).avg", 1, METRIC_TOTAL_TPS, false},
    {"output token throughput (per sec).avg", 1, METRIC_TOTAL_TPS, false},
    {0},
};

/* A narrow terminal wraps a row's name over this many lines at most. */
enum { MOST_NAME_CELLS = 8 };

typedef struct {
    const TableCell *headings; /* of the columns of numbers */
    size_t columns;
    const TableCell *end; /* of all cells */
} Table;

static bool is_statistic(const TableCell *cell) {
    static Regex statistic = {.pattern = "^(?:avg|min|max|std|p\\d\\d?)$"};
    return regex_search(&statistic, cell->text, NULL);
}

static bool starts_table(const TableCell *cell, const TableCell *end) {
    return end - cell > 2 && text_equal(cell[1].text, "avg") &&
           (text_ends_with(cell->text, "Metric") || text_ends_with(cell->text, "Statistic"));
}

/* A narrow terminal cuts a number short, as in "4,943…". */
static bool has_values(const Table *table, const TableCell *name) {
    static Regex value = {.pattern = "^(?:N/A|-?\\d[\\d.,' ]*+(?:…)?|…)$"};
    if ((size_t)(table->end - name) <= table->columns)
        return false;
    for (size_t i = 1; i <= table->columns; i++)
        if (!regex_search(&value, name[i].text, NULL))
            return false;
    return true;
}

/* The name in lower case. It ends with its unit, which may have been wrapped below the values. */
static char *read_name(const Table *table, const TableCell *first) {
    Buf name = {0};
    buf_puts(&name, first->text);
    const TableCell *rest = first + 1 + table->columns;
    for (size_t i = 0; !strchr(name.data, ')') && i < MOST_NAME_CELLS && rest + i < table->end &&
                       !has_values(table, rest + i);
         i++)
        buf_printf(&name, " %s", rest[i].text);
    text_lower(name.data);
    return buf_take(&name);
}

static void add_row(cJSON *rows, const Table *table, const TableCell *first) {
    char *name = read_name(table, first);
    cJSON *row = cJSON_AddObjectToObject(rows, name);
    for (size_t i = 0; i < table->columns; i++) {
        const char *text = first[1 + i].text;
        double value = 0;
        if (printed_has_two_decimals((RegexGroup){text, strlen(text)}) && printed_number_read(text, &value))
            cJSON_AddNumberToObject(row, table->headings[i].text, value);
    }
    free(name);
}

/* Returns the cell after the last row's values. */
static const TableCell *read_rows(cJSON *rows, const Table *table) {
    const TableCell *after_row = table->headings + table->columns;
    for (const TableCell *cell = after_row;
         cell < table->end && cell - after_row <= 2 * MOST_NAME_CELLS && !starts_table(cell, table->end);
         cell++)
        if (has_values(table, cell)) {
            add_row(rows, table, cell);
            cell += table->columns;
            after_row = cell + 1;
        }
    return after_row;
}

/* The command that AIPerf prints below its tables, for the caller to free. It is empty if there is none. */
static char *find_command(const TableCell *cell, const TableCell *end) {
    enum { MOST_LINES_BEFORE = 24, MOST_LINES = 12 };
    const TableCell *last = cell + MIN(end - cell, MOST_LINES_BEFORE);
    while (cell < last && !strstr(cell->text, "CLI Command:") && !starts_table(cell, end))
        cell++;
    Buf command = {0};
    if (cell < last && !starts_table(cell, end))
        for (size_t i = 0; i < MOST_LINES && cell + i < end && !strstr(cell[i].text, "Export:"); i++)
            buf_printf(&command, "%s ", cell[i].text);
    buf_puts(&command, "");
    return buf_take(&command);
}

/* 0 if the command lacks the option. */
static double option_number(Regex *option, const char *command) {
    RegexMatch match;
    return regex_search(option, command, &match) ? fmax(printed_number(&match, 1), 0) : 0;
}

static void describe(SummaryResult *result, const cJSON *rows, const char *command) {
    static Regex concurrency = {.pattern = "--concurrency[ =]'?" PRINTED_COUNT "[' ]"};
    static Regex rate = {.pattern = "--request-rate[ =]'?" PRINTED_REAL "[' ]"};
    static Regex model = {.pattern = " (?:-m|--model|--model-names)[ =]'?([^' ]{1,300}+)"};
    CaseDimensions dimensions = {
        .prompt_tokens = importer_round_count(importer_number(rows, "input sequence length (tokens).avg")),
        .tokens = importer_round_count(importer_number(rows, "output sequence length (tokens).avg")),
        .rate = option_number(&rate, command)};
    double limit = option_number(&concurrency, command);
    if (dimensions.rate == 0)
        dimensions.concurrency = limit;
    else if (limit > 0)
        cJSON_AddNumberToObject(result->params, "max_concurrency", limit);
    summary_result_set_dimensions(result, dimensions);
    importer_set_from_last(&result->model, &model, command, 0, strlen(command));
}

static void read_cells(SummaryTable *summary, const TableCell *cells, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Table table = {.headings = &cells[i + 1], .end = cells + count};
        if (!starts_table(&cells[i], table.end))
            continue;
        while (table.headings + table.columns < table.end && table.columns < MOST_MEMBERS &&
               is_statistic(&table.headings[table.columns]))
            table.columns++;
        cJSON *rows = cJSON_CreateObject();
        const TableCell *after = read_rows(rows, &table);
        SummaryResult *result = importer_add(
            summary, text_ends_with(cells[i].text, "Metric") ? "aiperf" : "genai-perf", cells[i].at);
        importer_set_figures(result, rows, FIGURES);
        char *command = find_command(after, table.end);
        describe(result, rows, command);
        free(command);
        cJSON_Delete(rows);
        i = (size_t)(after - cells) - 1;
    }
}

const Importer AIPERF = {"AIPerf's table", .read_cells = read_cells};
