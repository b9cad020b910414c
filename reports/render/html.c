/* Lays a page out as one HTML file that needs no other file, and runs no script. The page's first block is
 * its title. */
#include "common/embedded/embedded.h"
#include "common/formats/xml.h"
#include "common/util/utf8.h"
#include "reports/render/page.h"

/* A cell with more characters than this may be broken within a word. */
enum { LONG_TEXT = 24 };

static const char OPENING[] =
    "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n";

static void write_cell(const Block *block, size_t cell, const char *element, const char *attributes,
                       Buf *out) {
    const char *url = block_link(block, cell);
    buf_printf(out, "<%s%s>", element, attributes);
    if (url) {
        buf_puts(out, "<a href=\"");
        xml_add_text(out, url);
        buf_puts(out, "\">");
    }
    xml_add_text(out, block->cells.items[cell]);
    buf_printf(out, "%s</%s>", url ? "</a>" : "", element);
}

/* Writes the cells from `first` on, if there are any. */
static void write_list(const Block *block, size_t first, Buf *out) {
    if (first >= block->cells.count)
        return;
    buf_puts(out, "<ul>");
    for (size_t i = first; i < block->cells.count; i++)
        write_cell(block, i, "li", "", out);
    buf_puts(out, "</ul>");
}

static const char *cell_attributes(const Block *table, size_t cell) {
    if (cell % table->columns >= table->text_columns)
        return " class=\"n\"";
    return utf8_count(table->cells.items[cell]) > LONG_TEXT ? " class=\"long\"" : "";
}

static void write_table(const Block *table, Buf *out) {
    buf_puts(out, "<div class=\"wide\" tabindex=\"0\"><table>");
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->columns;
        if (column == 0)
            buf_puts(out, "<tr>");
        write_cell(table, i, i < table->columns ? "th" : "td", cell_attributes(table, i), out);
        if (column + 1 == table->columns)
            buf_puts(out, "</tr>\n");
    }
    buf_puts(out, "</table></div>");
}

/* Whether `block` is a chart that has been drawn. It may point just past the page's last block. */
static bool is_figure(const Page *page, const Block *block) {
    return block < page->blocks + page->block_count && block->chart && block->chart->svg;
}

static void write_block(const Page *page, const Block *block, Buf *out) {
    switch (block->kind) {
    case BLOCK_TABLE:
        write_table(block, out);
        break;
    case BLOCK_HEADING:
        buf_printf(out, "<h2 id=\"part%td\">", block - page->blocks);
        xml_add_text(out, block->cells.items[0]);
        buf_puts(out, "</h2>");
        break;
    case BLOCK_CODE:
        for (size_t i = 0; i < block->cells.count; i++)
            write_cell(block, i, "pre", "", out);
        break;
    case BLOCK_CHART:
        if (!is_figure(page, block))
            break;
        /* Charts that follow each other go into one grid. */
        buf_puts(out, is_figure(page, block - 1) ? "<figure>" : "<div class=\"charts\"><figure>");
        write_cell(block, 0, "figcaption", "", out);
        buf_puts(out, block->chart->svg);
        write_list(block, 1, out);
        buf_puts(out, is_figure(page, block + 1) ? "</figure>" : "</figure></div>");
        break;
    case BLOCK_PICTURE:
        buf_puts(out, "<figure class=\"picture\">");
        write_cell(block, 0, "figcaption", "", out);
        buf_printf(out, "<div class=\"wide\" tabindex=\"0\">%s</div></figure>", block->svg);
        break;
    case BLOCK_LINES:
    case BLOCK_REMARK:
        write_list(block, 0, out);
        break;
    case BLOCK_TITLE:
    case BLOCK_FOLD:
    case BLOCK_VERDICT:
        write_cell(block, 0, block == page->blocks ? "h1" : "h3", "", out);
        write_list(block, 1, out);
        break;
    }
    buf_putc(out, '\n');
}

void lay_out_html(const Page *page, Buf *out) {
    const Block *end = page->blocks + page->block_count;
    buf_puts(out, OPENING);
    buf_printf(out, "<style>\n%s</style>\n<title>", embedded_text("reports/render/style.css"));
    xml_add_text(out, page->blocks->cells.items[0]);
    buf_puts(out, "</title></head><body>\n");
    write_block(page, page->blocks, out);
    buf_puts(out, "<nav>");
    for (const Block *block = page->blocks; block < end; block++)
        if (block->kind == BLOCK_HEADING) {
            buf_printf(out, "<a href=\"#part%td\">", block - page->blocks);
            xml_add_text(out, block->cells.items[0]);
            buf_puts(out, "</a>");
        }
    buf_puts(out, "</nav>\n");
    for (const Block *block = page->blocks + 1; block < end; block++)
        write_block(page, block, out);
    buf_puts(out, "</body></html>\n");
}
