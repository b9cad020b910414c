/* Imports llama-bench's Markdown table. A row is recognised by its last two cells, the test and the rate:
 *
 *     | model         |     size | params | backend | ngl |  test |             t/s |
 *     | llama 3B Q4_0 | 1.87 GiB | 3.21 B | CUDA    |  99 | pp512 | 4120.55 ± 31.20 |
 *
 *     build: 0a1b2c3d (3900)
 */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_banner.h"
#include "results/import/llama_bench.h"
#include "results/text/decimal.h"

enum { MOST_COLUMNS = 40 };
/* Every table starts with these columns. */
enum { MODEL_COLUMN, SIZE_COLUMN, PARAMS_COLUMN, BACKEND_COLUMN, LEADING_COLUMNS };

/* Cells that follow each other. */
typedef struct {
    const TableCell *first;
    size_t count;
} CellRange;

/* What a "build: 0a1b2c3d (3900)" says. Both pointers are into a cell's text, or NULL if there is no
 * build. */
typedef struct {
    const char *start, *commit;
    double number;
} BuildLine;

typedef struct {
    SummaryTable *summary;
    const TableCell *cells;
    size_t cell_count;
    size_t row_start; /* the index of the first cell after the last row or header */

    /* The last header. A table of compare-llama-bench's counts as having none. */
    bool has_header;
    CellRange headings; /* the headings before "test", or none if they were not found */

    /* The table that is being read. */
    size_t first_result;
    BuildLine build_above;
    bool is_build_above_ambiguous; /* several builds were named, or one that may belong to the table before */
} MarkdownReader;

/* Whether the cell is the heading "model". A prefix or a joined line may stand before that word. */
static bool is_model_heading(const char *text) {
    size_t length = strlen(text);
    return length >= 5 && text_same_name(text + length - 5, "model");
}

static CellRange find_headings(const TableCell *cells, size_t test_heading) {
    for (size_t count = 1; count <= MIN(test_heading, MOST_COLUMNS); count++)
        if (is_model_heading(cells[test_heading - count].text))
            return (CellRange){&cells[test_heading - count], count};
    return (CellRange){0};
}

static bool is_header_end(const TableCell *cells, size_t count, size_t at) {
    return at + 1 < count && text_same_name(cells[at].text, "test") &&
           text_same_name(cells[at + 1].text, "t/s");
}

static bool is_size(const TableCell *cell) {
    static Regex size = {.pattern = "^" PRINTED_REAL " ?(?i:[GM]iB)"};
    return regex_search(&size, cell->text, NULL);
}

/* Sets the model and the settings from the cells before the test. Returns false if they do not fit the
 * headings. `before_test` may start with cells that are not part of the row. */
static bool describe_by_headings(SummaryResult *result, CellRange headings, CellRange before_test) {
    if (!headings.count || before_test.count < headings.count)
        return false;
    const TableCell *row = before_test.first + before_test.count - headings.count;
    if (headings.count > SIZE_COLUMN && text_same_name(headings.first[SIZE_COLUMN].text, "size") &&
        !is_size(&row[SIZE_COLUMN]))
        return false;
    summary_result_set_text(&result->model, row[MODEL_COLUMN].text);
    /* The table has a column only for a setting that the user chose. */
    for (size_t i = MODEL_COLUMN + 1; i < headings.count; i++) {
        const char *heading = headings.first[i].text;
        if (!text_same_name(heading, "size") && !text_same_name(heading, "params"))
            llama_bench_add_setting(result, heading, row[i].text, true);
    }
    return true;
}

/* Does the same without headings: the cell that holds a size shows where the row starts. */
static void describe_by_position(SummaryResult *result, CellRange before_test) {
    for (size_t width = LEADING_COLUMNS; width <= MIN(before_test.count, MOST_COLUMNS); width++) {
        const TableCell *row = before_test.first + before_test.count - width;
        if (!is_size(&row[SIZE_COLUMN]))
            continue;
        summary_result_set_text(&result->model, row[MODEL_COLUMN].text);
        llama_bench_add_setting(result, "backend", row[BACKEND_COLUMN].text, true);
        for (size_t i = LEADING_COLUMNS; i < width; i++) {
            char *name = xprintf("column%zu", i + 1);
            llama_bench_add_setting(result, name, row[i].text, true);
            free(name);
        }
        return;
    }
}

static BuildLine find_build(const char *text) {
    static Regex build = {.pattern = "build: ?([0-9a-f]*+) ?\\(" PRINTED_COUNT "\\)"};
    RegexMatch match;
    if (!regex_search(&build, text, &match))
        return (BuildLine){0};
    return (BuildLine){text + match.start, match.groups[1].start, printed_number(&match, 2)};
}

/* Whether the text before `end` and all of `other` are equal when only their letters count. */
static bool has_same_letters(const char *text, const char *end, const char *other) {
    for (;; text++, other++) {
        while (text < end && !isalpha((unsigned char)*text))
            text++;
        while (*other && !isalpha((unsigned char)*other))
            other++;
        if (text == end || *text != *other)
            return text == end && !*other;
    }
}

/* Whether llama-bench printed the build in cell `at`, and not a person who wrote "Good, build: ...". Nothing
 * may stand before llama-bench's own line, except a log prefix that the rows near it have too. */
static bool is_printed_by_llama_bench(const MarkdownReader *reader, BuildLine build, size_t at) {
    const char *line = reader->cells[at].text;
    if (has_same_letters(line, build.start, ""))
        return true;
    for (size_t i = at - MIN(at, MOST_COLUMNS); i < MIN(reader->cell_count, at + MOST_COLUMNS); i++)
        if (has_same_letters(line, build.start, reader->cells[i].text))
            return true;
    return false;
}

/* Whether someone moved llama-bench's build lines above their tables. Then a build comes before the first
 * table, and none comes after the last. */
static bool were_builds_moved_above(const MarkdownReader *reader) {
    bool has_seen_build = false, is_table_last = false;
    for (size_t i = 0; i < reader->cell_count; i++) {
        BuildLine build = find_build(reader->cells[i].text);
        if (build.commit && is_printed_by_llama_bench(reader, build, i)) {
            has_seen_build = true;
            is_table_last = false;
        } else if (is_header_end(reader->cells, reader->cell_count, i)) {
            if (!has_seen_build)
                return false;
            is_table_last = true;
        }
    }
    return is_table_last;
}

static bool table_has_rows(const MarkdownReader *reader) {
    return reader->first_result < reader->summary->count;
}

/* Gives the table's results the build below the table if there is one, or else the build above it. */
static void end_table(MarkdownReader *reader, BuildLine build_below) {
    BuildLine build = build_below;
    if (!build.commit && !reader->is_build_above_ambiguous)
        build = reader->build_above;
    for (size_t i = reader->first_result; i < reader->summary->count; i++)
        llama_banner_set_build(&reader->summary->entries[i], build.number, build.commit);
    reader->first_result = reader->summary->count;
    reader->build_above = (BuildLine){0};
    reader->is_build_above_ambiguous = false;
}

static void take_build_above(MarkdownReader *reader, BuildLine build) {
    bool had_build = reader->build_above.commit != NULL;
    bool may_belong_to_last_table =
        table_has_rows(reader) && (!had_build || reader->is_build_above_ambiguous);
    bool is_one_of_several = (had_build && !table_has_rows(reader)) || find_build(build.commit).commit;
    end_table(reader, (BuildLine){0});
    reader->build_above = build;
    reader->is_build_above_ambiguous = may_belong_to_last_table || is_one_of_several;
}

/* Cell `at` is the heading "test". In compare-llama-bench's table, "t/s master" and "t/s pr" follow it. */
static void take_header(MarkdownReader *reader, size_t at) {
    reader->has_header = is_header_end(reader->cells, reader->cell_count, at);
    reader->headings = reader->has_header ? find_headings(reader->cells, at) : (CellRange){0};
    if (table_has_rows(reader))
        end_table(reader, (BuildLine){0});
    reader->row_start = at + 2;
}

static const char *text_at(const MarkdownReader *reader, size_t at) {
    return at < reader->cell_count ? reader->cells[at].text : "";
}

/* Whether cell `at` holds the second rate of a row that compares two builds. */
static bool is_second_rate(const MarkdownReader *reader, size_t at, bool needs_deviation) {
    double mean = 0, deviation = 0;
    if (!llama_bench_read_rate(text_at(reader, at), &mean, &deviation) || isnan(mean))
        return false;
    return !needs_deviation || !isnan(deviation);
}

/* Adds a result if cell `at` is a test and the next cell is its only rate. */
static void take_row(MarkdownReader *reader, size_t at) {
    CaseDimensions dimensions;
    double mean = 0, deviation = 0;
    if (!llama_bench_read_test(text_at(reader, at), &dimensions) ||
        !llama_bench_read_rate(text_at(reader, at + 1), &mean, &deviation))
        return;
    bool has_deviation = !isnan(deviation);
    /* Without a deviation, only the header shows that the number is a rate. */
    if ((!has_deviation && !reader->has_header) || is_second_rate(reader, at + 2, has_deviation))
        return;
    SummaryResult *result = importer_add(reader->summary, "llama-bench", reader->cells[at].at);
    summary_result_set_dimensions(result, dimensions);
    llama_bench_set_rate(result, mean, deviation, 0);
    CellRange before_test = {reader->cells + reader->row_start, at - reader->row_start};
    if (!describe_by_headings(result, reader->headings, before_test))
        describe_by_position(result, before_test);
    reader->row_start = at + 2;
}

static void read_cells(SummaryTable *summary, const TableCell *cells, size_t count) {
    MarkdownReader reader = {
        .summary = summary, .cells = cells, .cell_count = count, .first_result = summary->count};
    bool are_builds_above = were_builds_moved_above(&reader);
    for (size_t i = 0; i < count; i++) {
        BuildLine build = find_build(cells[i].text);
        if (build.commit && !are_builds_above && is_printed_by_llama_bench(&reader, build, i))
            end_table(&reader, build);
        else if (build.commit)
            take_build_above(&reader, build);
        else if (text_same_name(cells[i].text, "test") && strcasestr(text_at(&reader, i + 1), "t/s"))
            take_header(&reader, i);
        else if (i >= reader.row_start)
            take_row(&reader, i);
    }
    end_table(&reader, (BuildLine){0});
}

const Importer LLAMA_BENCH_MARKDOWN = {"llama-bench Markdown", .read_cells = read_cells};
