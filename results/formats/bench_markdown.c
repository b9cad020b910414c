/* llama-bench's table. A row is known by its last two cells, the test and the rate. */
#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "results/formats/banner.h"
#include "results/formats/bench.h"
#include "results/formats/scan.h"

enum { MOST_COLUMNS = 40, LEADING_COLUMNS = 4 };

/* The headings before the test's. */
typedef struct {
    const Cell *first;
    size_t count;
} Header;

static Header read_header(const Cell *cells, size_t test) {
    for (size_t count = 1; count <= MIN(test, MOST_COLUMNS); count++)
        if (text_ends_with(cells[test - count].text, "model"))
            return (Header){&cells[test - count], count};
    return (Header){0};
}

static bool read_test(const char *text, Shape *shape) {
    *shape = (Shape){0};
    const char *prompt = scan(text, "pp %", &shape->prompt_tokens);
    const char *both = scan(prompt ? prompt : text, prompt ? " + tg %" : "tg %", &shape->tokens);
    const char *rest = both ? both : prompt;
    return rest && shape->prompt_tokens + shape->tokens > 0 &&
           (!*rest || scan_whole(rest, " @ d %", &shape->depth));
}

static bool has_two_decimals(const char *start, const char *end) {
    return end - start > 3 && strchr(".,", end[-3]);
}

/* Whatever stands between the two numbers was once a ±. Either may be cut short. */
static bool read_rate(const char *text, double *mean, double *deviation) {
    const char *end = scan(text, "#", mean);
    if (!end)
        return false;
    const char *second = end + strcspn(end, "0123456789"), *last = scan(second, "#", deviation);
    if (!last || !has_two_decimals(second, last))
        *deviation = NAN;
    return isnan(*mean) || has_two_decimals(text, end) || strstr(end, "±");
}

static bool is_size(const Cell *cell) {
    double size = 0;
    return scan(cell->text, "# GiB", &size) || scan(cell->text, "# MiB", &size);
}

/* `row` has the `count` cells between the last row and this one's test. */
static bool describe_by_header(Entry *entry, Header header, const Cell *row, size_t count) {
    if (!header.count || count < header.count)
        return false;
    row += count - header.count;
    if (header.count > 1 && text_equal(header.first[1].text, "size") && !is_size(&row[1]))
        return false;
    entry_set_text(&entry->model, row->text);
    for (size_t i = 1; i < header.count; i++)
        if (!text_equal(header.first[i].text, "size") && !text_equal(header.first[i].text, "params"))
            bench_add_setting(entry, header.first[i].text, row[i].text, true);
    return true;
}

/* Every table starts with the model, its size, its parameters and the back end. */
static void describe_by_size(Entry *entry, const Cell *row, size_t count) {
    for (size_t width = LEADING_COLUMNS; width <= MIN(count, MOST_COLUMNS); width++) {
        const Cell *first = row + count - width;
        if (!is_size(&first[1]))
            continue;
        entry_set_text(&entry->model, first->text);
        for (size_t i = LEADING_COLUMNS - 1; i < width; i++) {
            char *name = i < LEADING_COLUMNS ? xstrdup("backend") : xprintf("column%zu", i + 1);
            bench_add_setting(entry, name, first[i].text, true);
            free(name);
        }
        return;
    }
}

/* Gives "build: 0a1b2c3d (3900)" to the entries from `first` on. Returns whether `text` has it. */
static bool read_build(Sheet *sheet, size_t first, const char *text) {
    const char *start = NULL, *commit = scan_find(text, "build: ", NULL, &start);
    double number = 0;
    if (!commit || !scan(commit + strspn(commit, "0123456789abcdef"), " (%)", &number))
        return false;
    for (size_t i = first; i < sheet->count; i++)
        banner_set_build(&sheet->entries[i], number, commit);
    return true;
}

static void read_cells(Sheet *sheet, const Cell *cells, size_t count) {
    Header header = {0};
    bool headed = false;
    for (size_t i = 0, row = 0, first = sheet->count; i < count; i++) {
        const char *next = i + 1 < count ? cells[i + 1].text : "";
        Shape shape;
        double mean = 0, deviation = 0;
        if (read_build(sheet, first, cells[i].text)) {
            first = sheet->count;
        } else if (text_equal(cells[i].text, "test") && text_equal(next, "t/s")) {
            header = read_header(cells, i);
            headed = true;
            first = sheet->count;
            row = i + 2;
        } else if (i >= row && read_test(cells[i].text, &shape) && read_rate(next, &mean, &deviation) &&
                   (headed || !isnan(deviation))) {
            Entry *entry = sheet_add(sheet, "llama-bench", cells[i].at);
            entry_set_shape(entry, shape);
            bench_set_rate(entry, mean, deviation, 0);
            if (!describe_by_header(entry, header, cells + row, i - row))
                describe_by_size(entry, cells + row, i - row);
            row = i + 2;
        }
    }
}

const Importer BENCH_MARKDOWN = {"llama-bench Markdown", .read_cells = read_cells};
