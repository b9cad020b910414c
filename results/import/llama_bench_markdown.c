/* llama-bench's table. A row is known by its last two cells, the test and the rate. */
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/llama_banner.h"
#include "results/import/llama_bench.h"
#include "results/text/scan.h"

enum { MOST_COLUMNS = 40, LEADING_COLUMNS = 4 };

/* The headings before the test's. */
typedef struct {
    const Cell *first;
    size_t count;
} Header;

/* A prefix or a joined line may stand before it. */
static bool ends_in_model(const char *text) {
    size_t length = strlen(text);
    return length >= 5 && text_same_name(text + length - 5, "model");
}

static Header read_header(const Cell *cells, size_t test) {
    for (size_t count = 1; count <= MIN(test, MOST_COLUMNS); count++)
        if (ends_in_model(cells[test - count].text))
            return (Header){&cells[test - count], count};
    return (Header){0};
}

static bool read_test(const char *cell, CaseDimensions *shape) {
    *shape = (CaseDimensions){0};
    char text[LONGEST_NAME] = "";
    if (!strchr("pPtT", *cell) || strnlen(cell, sizeof text) == sizeof text)
        return false;
    text_lower(memcpy(text, cell, strlen(cell) + 1));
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
    const char *unit = scan(cell->text, "# ", &size);
    return unit && (strncasecmp(unit, "GiB", 3) == 0 || strncasecmp(unit, "MiB", 3) == 0);
}

/* `row` has the `count` cells between the last row and this one's test. */
static bool describe_by_header(SummaryResult *entry, Header header, const Cell *row, size_t count) {
    if (!header.count || count < header.count)
        return false;
    row += count - header.count;
    if (header.count > 1 && text_same_name(header.first[1].text, "size") && !is_size(&row[1]))
        return false;
    summary_result_set_text(&entry->model, row->text);
    for (size_t i = 1; i < header.count; i++)
        if (!text_same_name(header.first[i].text, "size") && !text_same_name(header.first[i].text, "params"))
            bench_add_setting(entry, header.first[i].text, row[i].text, true);
    return true;
}

/* Every table starts with the model, its size, its parameters and the back end. */
static void describe_by_size(SummaryResult *entry, const Cell *row, size_t count) {
    for (size_t width = LEADING_COLUMNS; width <= MIN(count, MOST_COLUMNS); width++) {
        const Cell *first = row + count - width;
        if (!is_size(&first[1]))
            continue;
        summary_result_set_text(&entry->model, first->text);
        for (size_t i = LEADING_COLUMNS - 1; i < width; i++) {
            char *name = i < LEADING_COLUMNS ? xstrdup("backend") : xprintf("column%zu", i + 1);
            bench_add_setting(entry, name, first[i].text, true);
            free(name);
        }
        return;
    }
}

/* "build: 0a1b2c3d (3900)" */
typedef struct {
    const char *start, *commit; /* NULL if there is none */
    double number;
} Build;

static Build find_build(const char *text) {
    Build build = {0};
    while ((text = scan_find(text, "build: ", NULL, &build.start)))
        if (scan(text + strspn(text, "0123456789abcdef"), " (%)", &build.number)) {
            build.commit = text;
            return build;
        }
    return (Build){0};
}

/* Whether `other` has just the letters that `text` has before `end`. */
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

/* Whether it is as llama-bench prints it: first in its line, but for a prefix that the rows have too. */
static bool is_bare(Build build, const Cell *cells, size_t count, size_t at) {
    bool bare = has_same_letters(cells[at].text, build.start, "");
    for (size_t i = at - MIN(at, MOST_COLUMNS); !bare && i < MIN(count, at + MOST_COLUMNS); i++)
        bare = has_same_letters(cells[at].text, build.start, cells[i].text);
    return bare;
}

static bool is_header(const Cell *cells, size_t count, size_t at) {
    return at + 1 < count && text_same_name(cells[at].text, "test") &&
           text_same_name(cells[at + 1].text, "t/s");
}

/* Whether bare builds were moved above their tables: one precedes the first table, and none follows the last.
 */
static bool are_builds_above(const Cell *cells, size_t count) {
    bool seen = false, table_last = false;
    for (size_t i = 0; i < count; i++) {
        Build build = find_build(cells[i].text);
        if (build.commit && is_bare(build, cells, count, i)) {
            seen = true;
            table_last = false;
        } else if (is_header(cells, count, i)) {
            if (!seen)
                return false;
            table_last = true;
        }
    }
    return table_last;
}

typedef struct {
    size_t first;   /* the first entry of the table that is being read */
    Build heading;  /* the build that was named above it */
    bool ambiguous; /* several were, or one that may be the last table's */
} Table;

static void end_table(SummaryTable *summary, Table *table, Build trailer) {
    Build build = trailer.commit || table->ambiguous ? trailer : table->heading;
    for (size_t i = table->first; i < summary->count; i++)
        banner_set_build(&summary->entries[i], build.number, build.commit);
    *table = (Table){.first = summary->count};
}

static void take_heading(SummaryTable *summary, Table *table, Build build) {
    bool rows = table->first < summary->count, headed = table->heading.commit;
    bool ambiguous = (rows ? !headed || table->ambiguous : headed) || find_build(build.commit).commit;
    end_table(summary, table, (Build){0});
    table->heading = build;
    table->ambiguous = ambiguous;
}

static void read_cells(SummaryTable *summary, const Cell *cells, size_t count) {
    Header header = {0};
    Table table = {.first = summary->count};
    bool headed = false, above = are_builds_above(cells, count);
    for (size_t i = 0, row = 0; i < count; i++) {
        const char *next = i + 1 < count ? cells[i + 1].text : "";
        Build build = find_build(cells[i].text);
        CaseDimensions shape;
        double mean = 0, deviation = 0, other[2];
        if (build.commit && !above && is_bare(build, cells, count, i)) {
            end_table(summary, &table, build);
        } else if (build.commit) {
            take_heading(summary, &table, build);
        } else if (text_same_name(cells[i].text, "test") && strcasestr(next, "t/s")) {
            /* compare-llama-bench has "t/s master" and "t/s pr". */
            headed = is_header(cells, count, i);
            header = headed ? read_header(cells, i) : (Header){0};
            if (table.first < summary->count)
                end_table(summary, &table, (Build){0});
            row = i + 2;
        } else if (i >= row && read_test(cells[i].text, &shape) && read_rate(next, &mean, &deviation)) {
            /* A row of a comparison has a second rate. */
            bool pair =
                i + 2 < count && read_rate(cells[i + 2].text, &other[0], &other[1]) && !isnan(other[0]);
            if (isnan(deviation) ? !headed || pair : pair && !isnan(other[1]))
                continue;
            SummaryResult *entry = importer_add(summary, "llama-bench", cells[i].at);
            summary_result_set_dimensions(entry, shape);
            bench_set_rate(entry, mean, deviation, 0);
            if (!describe_by_header(entry, header, cells + row, i - row))
                describe_by_size(entry, cells + row, i - row);
            row = i + 2;
        }
    }
    end_table(summary, &table, (Build){0});
}

const Importer BENCH_MARKDOWN = {"llama-bench Markdown", .read_cells = read_cells};
