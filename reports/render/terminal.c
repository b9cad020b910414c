/* Lays a page out as aligned plain text. If standard output is a terminal, the text fits its width. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "common/terminal/text_wrap.h"
#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "reports/render/page.h"

enum { GAP = 2, NARROWEST_COLUMN = 12 };

/* A copy of a block's cells without control characters, so that they are safe to print. */
typedef struct {
    Strings cells;
    size_t columns, text_columns;
} Grid;

static Grid grid_of(const Block *block) {
    Grid grid = {.columns = block->columns, .text_columns = block->text_columns};
    for (size_t i = 0; i < block->cells.count; i++) {
        Buf cell = {0};
        utf8_add_printable(&cell, block->cells.items[i], "");
        strings_add(&grid.cells, buf_text(&cell));
        buf_release(&cell);
    }
    return grid;
}

/* Sets `widths` so that the table fits in `room` characters, and returns false if it cannot. Headings and
 * text may be broken between words, and so may numeric cells if `breaks_figures` is set. The column with the
 * most to spare is narrowed first. */
static bool fit_columns(const Grid *table, bool breaks_figures, size_t room, size_t *widths) {
    size_t *least = xcalloc(table->columns, sizeof *least), total = GAP * (table->columns - 1);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->columns, width = text_width(table->cells.items[i]);
        bool breaks = breaks_figures || i < table->columns || column < table->text_columns;
        size_t unbroken = breaks ? text_word_width(table->cells.items[i]) : width;
        widths[column] = MAX(widths[column], width);
        least[column] = MAX(least[column], unbroken);
    }
    for (size_t column = 0; column < table->columns; column++)
        total += widths[column];
    for (; total > room; total--) {
        size_t loosest = 0;
        for (size_t column = 1; column < table->columns; column++)
            if (widths[column] - least[column] > widths[loosest] - least[loosest])
                loosest = column;
        if (widths[loosest] == least[loosest])
            break;
        widths[loosest]--;
    }
    free(least);
    return total <= room;
}

static void end_line(Buf *out) {
    while (out->length && out->data[out->length - 1] == ' ')
        out->length--;
    buf_putc(out, '\n');
}

static void write_row(const Grid *table, char *const *cells, const size_t *widths, Buf *out) {
    Strings *lines = xcalloc(table->columns, sizeof *lines);
    size_t height = 0;
    for (size_t column = 0; column < table->columns; column++) {
        text_wrap(cells[column], widths[column], &lines[column]);
        height = MAX(height, lines[column].count);
    }
    for (size_t line = 0; line < height; line++)
        for (size_t column = 0; column < table->columns; column++) {
            const char *text = line < lines[column].count ? lines[column].items[line] : "";
            size_t width = text_width(text);
            int padding = (int)(MAX(widths[column], width) - width);
            bool left = column < table->text_columns;
            buf_printf(out, "%*s%s%*s  ", left ? 0 : padding, "", text, left ? padding : 0, "");
            if (column + 1 == table->columns)
                end_line(out);
        }
    for (size_t column = 0; column < table->columns; column++)
        strings_release(&lines[column]);
    free(lines);
}

/* For a table that is too wide: each row becomes a list of "heading: value" lines. */
static void write_records(const Grid *table, size_t room, Buf *out) {
    for (size_t i = table->columns; i < table->cells.count; i++) {
        size_t column = i % table->columns;
        if (column && !*table->cells.items[i])
            continue;
        char *line = xprintf("%s: %s", table->cells.items[column], table->cells.items[i]);
        text_add_wrapped(out, column ? "  " : "", 4, line, room);
        free(line);
    }
}

static void write_table(const Grid *table, size_t room, Buf *out) {
    size_t *widths = xcalloc(table->columns, sizeof *widths);
    if (fit_columns(table, false, room, widths) || fit_columns(table, true, room, widths))
        for (size_t i = 0; i + table->columns <= table->cells.count; i += table->columns)
            write_row(table, table->cells.items + i, widths, out);
    else
        write_records(table, room, out);
    free(widths);
}

/* A listing has columns that two spaces or more separate, and a long line of it wraps within its last column.
 * Any other line is a command, which is left whole so that it can be copied. */
static void write_code(const char *line, bool in_listing, size_t room, Buf *out) {
    const char *last = line;
    for (const char *gap = strstr(last, "  "); in_listing && gap; gap = strstr(last, "  "))
        last = gap + strspn(gap, " ");
    char *lead = xprintf("  %.*s", (int)(last - line), line);
    size_t indent = text_width(lead);
    text_add_wrapped(out, lead, indent, last,
                     last > line && indent + NARROWEST_COLUMN <= room ? room : SIZE_MAX);
    free(lead);
}

/* The lines of a fold are a list, since they often wrap. */
static void write_lines(BlockKind kind, const Strings *lines, bool in_fold, size_t room, Buf *out) {
    for (size_t i = 0; i < lines->count; i++)
        if (kind == BLOCK_CODE)
            write_code(lines->items[i], lines->count > 1, room, out);
        else if (kind == BLOCK_LINES ? in_fold : kind == BLOCK_VERDICT && i)
            text_add_wrapped(out, "- ", 2, lines->items[i], room);
        else
            text_add_wrapped(out, kind == BLOCK_TITLE && i ? "  " : "", 2, lines->items[i], room);
}

/* A terminal cannot fold, so there a fold's title is a heading, directly above its content. */
void lay_out_terminal(const Page *page, Buf *out) {
    size_t room = terminal_columns(STDOUT_FILENO);
    bool in_fold = false, after_heading = false;
    for (const Block *block = page->blocks; block < page->blocks + page->block_count; block++) {
        bool is_first = block == page->blocks;
        if (!is_first && !after_heading && !(block->kind == BLOCK_TITLE && block[-1].kind == BLOCK_TITLE))
            buf_putc(out, '\n');
        after_heading = block->kind == BLOCK_FOLD && !is_first;
        in_fold |= after_heading;
        Grid grid = grid_of(block);
        if (block->kind == BLOCK_TABLE)
            write_table(&grid, room, out);
        else
            write_lines(block->kind, &grid.cells, in_fold, room, out);
        strings_release(&grid.cells);
    }
}
