/* Imports the tables that GuideLLM prints. A report has several, each with a row for each benchmark:
 *
 *     | Benchmark    | Request Latency || TTFT       || ITL       || TPOT      ||
 *     | Strategy     | Sec             || ms         || ms        || ms        ||
 *     |              | Mdn     | p95    | Mdn  | p95  | Mdn  | p95 | Mdn  | p95 |
 *     | concurrent@4 | 2.6     | 2.9    | 80.0 | 95.0 | 20.0 | 21.0| 20.5 | 21.5|
 */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/importer.h"
#include "results/text/decimal.h"

enum { MOST_VALUES = 18 };

/* The columns of one table in one version. A column counts from 1 after the strategy, and 0 means that the
 * table lacks it. Times are medians, and the latency is in seconds, although 0.2 heads it "ms". */
typedef struct {
    const char *first_heading; /* the one after "Benchmark" */
    size_t values;
    size_t stage; /* the table's place in a report */
    size_t completed, failed, prompt_tokens, tokens;
    size_t latency, ttft, ttft_p99, itl;
    size_t total_tps, requests_per_s, concurrency;
} Layout;

static const Layout LAYOUTS[] = {
    /* GuideLLM 0.2 and 0.3. */
    {"Start Time", 18, 1, .completed = 4, .failed = 6, .prompt_tokens = 7, .tokens = 10},
    {"Per Second", 16, 3, .total_tps = 3, .latency = 6, .ttft = 9, .ttft_p99 = 10, .itl = 12},
    /* From 0.4 on. Later versions added the counts of requests, the time to the first output token, the
     * means of the times, and goodput. */
    {"Timings", 14, 1, .completed = 6, .failed = 8},
    {"Input Tok", 10, 2, .prompt_tokens = 1, .tokens = 3},
    {"Request Latency", 8, 3, .latency = 1, .ttft = 3, .itl = 5},
    {"Request Latency", 10, 3, .latency = 1, .ttft = 3, .itl = 7},
    {"Request Latency", 15, 3, .latency = 2, .ttft = 5, .itl = 11},
    {"Requests", 10, 4, .requests_per_s = 2, .concurrency = 3, .total_tps = 8},
    {"Requests", 6, 4, .concurrency = 1, .requests_per_s = 3, .total_tps = 5},
    {"Requests", 8, 4, .concurrency = 1, .requests_per_s = 3, .total_tps = 5},
};

typedef struct {
    SummaryTable *summary;
    const char *first_heading; /* of the table that is being read */
    size_t rule_cells;         /* in the rule under its header, which has one for each column */
    size_t row;                /* the count of its rows so far */
    size_t first_result;       /* of the report */
    size_t stage;              /* of the last table that had a row */
} ConsoleReader;

/* Gives the number that each cell starts with, since one may be "4.5 ± 0.1", "7.7*" or a time of day. A cell
 * for a figure that was not measured gives NaN. `values` counts from 1, and its element 0 is NaN. */
static size_t read_values(const TableCell *cells, size_t count, double values[MOST_VALUES + 1]) {
    static Regex value = {.pattern = "^(?:" PRINTED_REAL "(?:$|[*:]| ?[^ -~]| \\+/-| \\?)|--$|None$)"};
    size_t read = 0;
    values[0] = NAN;
    for (RegexMatch match; read < MIN(count, MOST_VALUES) && regex_search(&value, cells[read].text, &match);)
        values[++read] = printed_number(&match, 1);
    return read;
}

static const Layout *find_layout(const char *first_heading, size_t values) {
    for (const Layout *layout = LAYOUTS; layout < LAYOUTS + COUNT_OF(LAYOUTS); layout++)
        if (layout->values == values && text_equal(layout->first_heading, first_heading))
            return layout;
    return NULL;
}

/* The result that an earlier table of the report made for this row, or else a new one. */
static SummaryResult *result_for(ConsoleReader *reader, const Layout *layout, const char *type, size_t at) {
    SummaryTable *summary = reader->summary;
    if (!reader->row && layout->stage <= reader->stage)
        reader->first_result = summary->count;
    reader->stage = layout->stage;
    size_t index = reader->first_result + reader->row++;
    if (index < summary->count && text_equal(json_text(summary->entries[index].params, "strategy"), type))
        return &summary->entries[index];
    /* The table is another report's, or rows were taken out of it. */
    if (index != summary->count) {
        reader->first_result = summary->count;
        reader->row = 1;
    }
    SummaryResult *result = importer_add(summary, "guidellm", at);
    result->shape = (CaseDimensions){.prompt_tokens = NAN, .tokens = NAN};
    json_add_text(result->params, "strategy", type);
    return result;
}

/* `load` is the number after the strategy's "@". Some versions leave it out, and the measured load then
 * stands for it. */
static void set_dimensions(SummaryResult *result, const Layout *layout, const double *values, double load) {
    const char *type = json_text(result->params, "strategy");
    CaseDimensions dimensions = result->shape;
    if (layout->tokens) {
        dimensions.prompt_tokens = importer_round_count(values[layout->prompt_tokens]);
        dimensions.tokens = importer_round_count(values[layout->tokens]);
    }
    if (text_equal(type, "constant") || text_equal(type, "poisson"))
        dimensions.rate = fmax(isnan(load) ? values[layout->requests_per_s] : load, 0);
    else if (text_equal(type, "concurrent"))
        dimensions.concurrency = fmax(isnan(load) ? round(values[layout->concurrency]) : load, 0);
    else if (load > 0)
        dimensions.concurrency = load;
    summary_result_set_dimensions(result, dimensions);
}

static void set_figure(SummaryResult *result, Metric metric, double value) {
    if (!isnan(value))
        summary_result_set(result, metric, value);
}

static void set_figures(SummaryResult *result, const Layout *layout, const double *values) {
    /* The later tables round the latency to 0.1 s, which says too little about a short request. */
    bool is_coarse = !layout->ttft_p99 && values[layout->latency] < 1;
    set_figure(result, METRIC_E2E_MS, is_coarse ? NAN : 1000 * values[layout->latency]);
    set_figure(result, METRIC_TTFT_MS, values[layout->ttft]);
    set_figure(result, METRIC_TTFT_P99_MS, values[layout->ttft_p99]);
    set_figure(result, METRIC_GEN_TPS, 1000 / values[layout->itl]);
    set_figure(result, METRIC_TOTAL_TPS, values[layout->total_tps]);
    summary_result_set_failures(result, values[layout->failed],
                                values[layout->failed] + values[layout->completed]);
}

/* Takes the row that starts at `cells`, if there is one. */
static void take_row(ConsoleReader *reader, const TableCell *cells, size_t count) {
    static Regex strategy = {.pattern =
                                 "(synchronous|throughput|concurrent|constant|poisson)(?:@(?:" PRINTED_REAL
                                 "|unlimited))?$"};
    RegexMatch match;
    if (!regex_search(&strategy, cells->text, &match))
        return;
    double values[MOST_VALUES + 1];
    const Layout *layout = find_layout(reader->first_heading, read_values(cells + 1, count - 1, values));
    /* A row that was cut short could pass for a whole row of another version. */
    if (!layout || layout->values + 1 != reader->rule_cells) {
        reader->first_heading = NULL;
        return;
    }
    char *type = regex_group_copy(&match, 1);
    SummaryResult *result = result_for(reader, layout, type, cells->at);
    set_dimensions(result, layout, values, printed_number(&match, 2));
    set_figures(result, layout, values);
    free(type);
}

static void read_cells(SummaryTable *summary, const TableCell *cells, size_t count) {
    ConsoleReader reader = {.summary = summary, .first_result = summary->count};
    for (size_t i = 0; i + 1 < count; i++) {
        if (text_ends_with(cells[i].text, "Benchmark")) {
            reader.first_heading = cells[i + 1].text;
            reader.row = 0;
            reader.rule_cells = 0;
        } else if (reader.first_heading && !reader.row && text_ends_with(cells[i].text, "---")) {
            reader.rule_cells++;
        } else if (reader.first_heading) {
            take_row(&reader, &cells[i], count - i);
        }
    }
}

const Importer GUIDELLM_CONSOLE = {"GuideLLM's tables", .read_cells = read_cells};
