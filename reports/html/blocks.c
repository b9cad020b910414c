/* Writes one block of a page. Every text is escaped. */
#include "reports/html/blocks.h"

#include <string.h>

#include "common/formats/xml.h"
#include "common/net/http.h"
#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "reports/charts/chart_svg.h"
#include "reports/render/change.h"

/* A cell with more characters than this may be broken within a word. On a phone, each row of a table with
 * more columns than this is laid out as a record. */
enum { LONG_TEXT = 24, MOST_NARROW_COLUMNS = 3 };

static const char *const TONES[] = {"plain", "good", "doubt", "bad"};

/* A topic is written as the numbers of its three names among the filters' choices, with "" for any. */
static void write_topic(Html *html, PageTopic topic) {
    const char *names[FILTER_COUNT] = {topic.target, topic.case_name,
                                       topic.metric < METRIC_COUNT ? metric_plain_name(topic.metric) : NULL};
    for (size_t filter = 0; filter < FILTER_COUNT; filter++) {
        buf_puts(&html->body, filter ? "," : "");
        if (names[filter] && *names[filter])
            buf_printf(&html->body, "%zu", string_table_add(&html->choices[filter], names[filter]));
    }
}

static void write_topics(Html *html, const Markup *markup, size_t row) {
    size_t written = 0;
    for (size_t i = 0; i < markup->topic_count; i++)
        if (markup->topics[i].row == row) {
            buf_puts(&html->body, written++ ? " " : " data-topics=\"");
            write_topic(html, markup->topics[i].topic);
        }
    buf_puts(&html->body, written ? "\"" : "");
}

void html_write_block_attributes(Html *html, const Block *block) {
    if (block->markup.anchor)
        buf_printf(&html->body, " id=\"%s\"", block->markup.anchor);
    write_topics(html, &block->markup, 0);
}

/* Writes what is inside a cell's element. `text` is the cell's text, or the end of it. A link may come from
 * the store, so only one to the web is kept. */
static void write_content(Buf *out, const Block *block, size_t cell, const char *text) {
    CellMarkup markup = markup_of_cell(&block->markup, cell);
    const char *url = block_link(block, cell);
    bool leads = markup.anchor || (url && http_is_url(url));
    bool has_span = markup.form == CELL_BADGE || markup.tone != TONE_PLAIN;
    if (has_span)
        buf_printf(out, "<span class=\"%s%s\">", markup.form == CELL_BADGE ? "badge " : "",
                   TONES[markup.tone]);
    buf_puts(out, markup.drawing ? markup.drawing : "");
    if (leads) {
        buf_puts(out, markup.anchor ? "<a href=\"#" : "<a href=\"");
        xml_add_text(out, markup.anchor ? markup.anchor : url);
        buf_puts(out, "\">");
    }
    if (markup.form != CELL_DRAWING)
        xml_add_text(out, text);
    buf_puts(out, leads ? "</a>" : "");
    buf_puts(out, has_span ? "</span>" : "");
}

static void write_cell(Buf *out, const Block *block, size_t cell, const char *element) {
    buf_printf(out, "<%s>", element);
    write_content(out, block, cell, block->cells.items[cell]);
    buf_printf(out, "</%s>", element);
}

static void write_fact(Buf *out, const Block *block, size_t cell) {
    const char *line = block->cells.items[cell], *colon = strstr(line, ": ");
    char *key = xstrndup(line, (size_t)(colon - line));
    buf_puts(out, "<div><dt>");
    xml_add_text(out, key);
    buf_puts(out, "</dt><dd>");
    write_content(out, block, cell, colon + strlen(": "));
    buf_puts(out, "</dd></div>");
    free(key);
}

/* Writes the cells from `first` on that have this form, if there are any. */
static void write_lines(Buf *out, const Block *block, size_t first, CellForm form) {
    const char *list = form == CELL_FACT ? "dl" : "ul";
    size_t written = 0;
    for (size_t i = first; i < block->cells.count; i++) {
        if (markup_of_cell(&block->markup, i).form != form)
            continue;
        if (!written++)
            buf_printf(out, "<%s>", list);
        if (form == CELL_FACT)
            write_fact(out, block, i);
        else
            write_cell(out, block, i, "li");
    }
    if (written)
        buf_printf(out, "</%s>", list);
}

static void write_badges(Buf *out, const Block *block) {
    for (size_t i = 1; i < block->cells.count; i++)
        if (markup_of_cell(&block->markup, i).form == CELL_BADGE)
            write_content(out, block, i, block->cells.items[i]);
}

static void write_title(Buf *out, const Block *block, const char *heading) {
    buf_puts(out, "<div class=\"title\">");
    write_cell(out, block, 0, heading);
    write_badges(out, block);
    write_lines(out, block, 1, CELL_TEXT);
    buf_puts(out, "</div>");
    write_lines(out, block, 1, CELL_FACT);
}

static void write_table_cell(Buf *out, const Block *table, size_t cell) {
    size_t column = cell % table->columns;
    const char *text = table->cells.items[cell], *element = cell < table->columns ? "th" : "td";
    buf_printf(out, "<%s", element);
    if (column >= table->text_columns)
        buf_puts(out, " class=\"n\"");
    else if (utf8_count(text) > LONG_TEXT)
        buf_puts(out, " class=\"long\"");
    if (cell >= table->columns && table->columns > MOST_NARROW_COLUMNS) {
        buf_puts(out, " data-label=\"");
        xml_add_text(out, table->cells.items[column]);
        buf_putc(out, '"');
    }
    buf_putc(out, '>');
    write_content(out, table, cell, text);
    buf_printf(out, "</%s>", element);
}

static void write_table(Html *html, const Block *table) {
    Buf *out = &html->body;
    buf_printf(out, "<div class=\"table%s\"><table>", table->columns > MOST_NARROW_COLUMNS ? " records" : "");
    for (size_t i = 0; i < table->cells.count; i++) {
        if (i % table->columns == 0) {
            buf_puts(out, i ? "<tr" : "<thead><tr");
            write_topics(html, &table->markup, i / table->columns);
            buf_putc(out, '>');
        }
        write_table_cell(out, table, i);
        if ((i + 1) % table->columns == 0)
            buf_puts(out, i < table->columns ? "</tr></thead>\n" : "</tr>\n");
    }
    buf_puts(out, "</table></div>");
}

static void write_figure(Html *html, const Block *block) {
    Buf *out = &html->body;
    bool is_folded = block->markup.opens == GROUP_FOLD;
    if (is_folded)
        write_cell(out, block, 0, "summary");
    buf_printf(out, "<figure%s", block->svg || block->chart->is_wide ? " class=\"wide\"" : "");
    html_write_block_attributes(html, block);
    buf_putc(out, '>');
    if (!is_folded) {
        buf_puts(out, "<figcaption>");
        write_content(out, block, 0, block->cells.items[0]);
        write_badges(out, block);
        buf_puts(out, "</figcaption>");
    }
    if (block->svg)
        buf_printf(out, "<div class=\"picture\">%s</div>", block->svg);
    else
        chart_svg_write(block->chart, &html->labels, out);
    write_lines(out, block, 1, CELL_TEXT);
    buf_puts(out, "</figure>");
}

void html_write_block(Html *html, const Block *block, const char *heading) {
    Buf *out = &html->body;
    switch (block->kind) {
    case BLOCK_TABLE:
        write_table(html, block);
        break;
    case BLOCK_HEADING:
        write_cell(out, block, 0, "h2");
        break;
    case BLOCK_CODE:
        for (size_t i = 0; i < block->cells.count; i++) {
            buf_puts(out, "<div class=\"command\">");
            write_cell(out, block, i, "pre");
            buf_puts(out, "</div>");
        }
        break;
    case BLOCK_CHART:
    case BLOCK_PICTURE:
        write_figure(html, block);
        break;
    case BLOCK_LINES:
    case BLOCK_REMARK:
        write_lines(out, block, 0, CELL_TEXT);
        write_lines(out, block, 0, CELL_FACT);
        break;
    case BLOCK_TITLE:
    case BLOCK_FOLD:
    case BLOCK_VERDICT:
        if (block->markup.opens == GROUP_FOLD)
            write_cell(out, block, 0, "summary");
        else
            write_title(out, block, heading);
        break;
    }
    buf_putc(out, '\n');
}
