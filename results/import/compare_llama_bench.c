/* Imports the table of llama.cpp's compare-llama-bench.py. Each row gives a result for each version.
 *
 *     | GPU      | Model         |   Microbatch size | Test   |   t/s master |   t/s 0a1b2c3d |   Speedup |
 *     |:---------|:--------------|------------------:|:-------|-------------:|---------------:|----------:|
 *     | RTX 4090 | llama 8B Q4_0 |                16 | pp512  |      1500.00 |        1650.00 |      1.10 |
 */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_bench.h"

/* The last columns of every table. */
enum { TEST, BASE_RATE, HEAD_RATE, SPEEDUP, LAST_COLUMNS };

/* The script's headings, and llama-bench's names for them. A column without a name is not a setting. */
static const struct {
    const char *heading, *name;
} HEADINGS[] = {
    {"CPU", NULL},
    {"GPU", NULL},
    {"Model", NULL},
    {"File", NULL},
    {"Model size [GiB]", NULL},
    {"Num. of par.", NULL},
    {"size", NULL},
    {"params", NULL},
    {"Backends", "backends"},
    {"GPU layers", "n_gpu_layers"},
    {"Tensor overrides", "tensor_buft_overrides"},
    {"Batch size", "n_batch"},
    {"Microbatch size", "n_ubatch"},
    {"Embeddings", "embeddings"},
    {"CPU mask", "cpu_mask"},
    {"CPU strict", "cpu_strict"},
    {"Poll", "poll"},
    {"Threads", "n_threads"},
    {"K type", "type_k"},
    {"V type", "type_v"},
    {"Use mmap", "use_mmap"},
    {"Load mode", "load_mode"},
    {"NKVO", "no_kv_offload"},
    {"Split mode", "split_mode"},
    {"Main GPU", "main_gpu"},
    {"Tensor split", "tensor_split"},
    {"FlashAttention", "flash_attn"},
};

typedef struct {
    const TableCell *test_heading;
    size_t leading_columns; /* before the test */
    const TableCell *body, *end;
} Table;

/* COUNT_OF(HEADINGS) if the heading is not the script's. */
static size_t find_heading(const char *text) {
    size_t i = 0;
    while (i < COUNT_OF(HEADINGS) && !text_same_name(text, HEADINGS[i].heading))
        i++;
    return i;
}

static bool is_header_end(const TableCell *cells, const TableCell *end) {
    return end - cells >= LAST_COLUMNS && text_same_name(cells[TEST].text, "Test") &&
           strstr(cells[BASE_RATE].text, "t/s") && strstr(cells[HEAD_RATE].text, "t/s") &&
           text_same_name(cells[SPEEDUP].text, "Speedup");
}

static bool is_rule(const TableCell *cell) {
    return !cell->text[strspn(cell->text, "-: ")];
}

/* The rule under the header has a cell for each column. A table that was copied from a web page has no rule,
 * and starts at the first heading that the script prints. */
static Table find_table(const TableCell *first, const TableCell *test_heading, const TableCell *end) {
    Table table = {.test_heading = test_heading, .body = test_heading + LAST_COLUMNS, .end = end};
    size_t room = MIN((size_t)(test_heading - first), MOST_MEMBERS), rule_cells = 0;
    const TableCell *rule = table.body;
    /* A logger's prefix makes a cell or two of its own. */
    while (rule < end && rule < table.body + 2 && !is_rule(rule))
        rule++;
    while (rule + rule_cells < end && is_rule(rule + rule_cells))
        rule_cells++;
    if (rule_cells >= LAST_COLUMNS) {
        table.leading_columns = MIN(rule_cells - LAST_COLUMNS, room);
        table.body = rule + rule_cells;
    } else {
        while (table.leading_columns < room &&
               find_heading((test_heading - table.leading_columns - 1)->text) < COUNT_OF(HEADINGS))
            table.leading_columns++;
    }
    return table;
}

/* A heading such as "t/s master" names a branch, a tag or a commit. Only a commit's id is stored as the
 * commit, because a branch has moved since. */
static void set_version(SummaryResult *result, const char *heading) {
    static Regex around_name = {.pattern = "^t/s *+\\(?|\\)$| *+t/s$"};
    static Regex commit = {.pattern = "^[0-9a-f]{7,40}$"};
    char *name = regex_replace(&around_name, heading, "");
    summary_result_set_text(&result->version, name);
    if (regex_search(&commit, name, NULL))
        summary_result_set_text(&result->revision.commit, name);
    free(name);
}

static const char *setting_value(const char *cell) {
    if (text_equal(cell, "Yes"))
        return "1";
    return text_equal(cell, "No") ? "0" : cell;
}

static void describe(SummaryResult *result, const Table *table, const TableCell *test) {
    const char *cpu = NULL, *gpu = NULL;
    for (size_t back = table->leading_columns; back; back--) {
        const char *heading = (table->test_heading - back)->text, *value = (test - back)->text;
        size_t known = find_heading(heading);
        const char *name = known < COUNT_OF(HEADINGS) ? HEADINGS[known].name : heading;
        if (name)
            llama_bench_add_setting(result, name, setting_value(value), true);
        else if (text_same_name(heading, "CPU"))
            cpu = value;
        else if (text_same_name(heading, "GPU"))
            gpu = value;
        else if (text_same_name(heading, "File") || (text_same_name(heading, "Model") && !result->model))
            summary_result_set_text(&result->model, value);
    }
    llama_bench_set_hardware(result, cpu, gpu);
}

static bool is_row_end(const TableCell *cells, CaseDimensions *dimensions) {
    double mean = 0, deviation = 0;
    return llama_bench_read_test(cells[TEST].text, dimensions) &&
           llama_bench_read_rate(cells[BASE_RATE].text, &mean, &deviation) &&
           llama_bench_read_rate(cells[HEAD_RATE].text, &mean, &deviation);
}

/* Adds the results in one column of rates. They get the offsets from `*at` on, which keeps each version's
 * results together as one run. Returns the cell after the last row. */
static const TableCell *add_column(SummaryTable *summary, const Table *table, size_t column, size_t *at) {
    enum { MOST_STRAY_CELLS = 3 };
    const TableCell *row = table->body;
    for (const TableCell *test = row; table->end - test >= LAST_COLUMNS; test++) {
        CaseDimensions dimensions;
        size_t before = (size_t)(test - row);
        if (before > table->leading_columns + MOST_STRAY_CELLS || text_same_name(test->text, "Test"))
            break;
        if (!is_row_end(test, &dimensions))
            continue;
        if (before < table->leading_columns) {
            importer_warn(summary, "bad-row", "Such rows were left out. Fill in their empty cells.",
                          xprintf("has a row of %.40s with fewer cells than its header", test->text));
        } else {
            double mean = 0, deviation = 0;
            llama_bench_read_rate(test[column].text, &mean, &deviation);
            SummaryResult *result = importer_add(summary, "llama-bench", (*at)++);
            summary_result_set_dimensions(result, dimensions);
            llama_bench_set_rate(result, mean, deviation, 0);
            set_version(result, table->test_heading[column].text);
            describe(result, table, test);
        }
        row = test + LAST_COLUMNS;
        test = row - 1;
    }
    return row;
}

static void read_cells(SummaryTable *summary, const TableCell *cells, size_t count) {
    const TableCell *first = cells;
    for (size_t i = 0; i < count; i++) {
        /* With equal headings, nothing would tell the two versions apart. */
        if (!is_header_end(&cells[i], cells + count) ||
            text_equal(cells[i + BASE_RATE].text, cells[i + HEAD_RATE].text))
            continue;
        Table table = find_table(first, &cells[i], cells + count);
        size_t at = cells[i].at;
        add_column(summary, &table, BASE_RATE, &at);
        first = add_column(summary, &table, HEAD_RATE, &at);
        i = (size_t)(first - cells) - 1;
    }
}

const Importer COMPARE_LLAMA_BENCH = {"compare-llama-bench", .read_cells = read_cells};
