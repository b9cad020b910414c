/* What a report says, as plain text in blocks. The terminal, Markdown and HTML formats only lay it out and
 * escape it, so they cannot disagree. */
#pragma once

#include "reports/charts/chart.h"
#include "reports/render/report.h"

typedef enum {
    BLOCK_TITLE,
    BLOCK_LINES,
    BLOCK_TABLE,
    BLOCK_VERDICT,
    BLOCK_CODE,
    BLOCK_HEADING,
    BLOCK_CHART
} BlockKind;

/* A table's cells go row by row, starting with the headings. Its first `text_columns` are not numbers. */
typedef struct {
    BlockKind kind;
    Strings cells;
    size_t columns, text_columns;
    Strings links; /* the URL of each of the first cells, or NULL */
    Chart *chart;  /* whose caption the cells are */
} Block;

typedef struct Page {
    Block *blocks;
    size_t block_count;
} Page;

/* The pointer holds until the next block is added. */
Strings *page_add_block(Page *page, BlockKind kind, size_t columns, size_t text_columns);
/* A table that starts with these headings, which end with NULL. */
Strings *page_add_table(Page *page, const char *const *headings, size_t text_columns);
/* Links the latest cell, and takes `url`, which may be NULL. */
void page_link(Page *page, char *url);
/* Takes the chart, and returns its caption, which begins with its title. */
Strings *page_add_chart(Page *page, Chart *chart);
void page_release(Page *page);
/* Lays it out, and releases it. */
void page_emit(Page *page, const ReportFormat *format, Buf *out);

void lay_out_terminal(const Page *page, Buf *out);
void lay_out_markdown(const Page *page, Buf *out);
void lay_out_html(const Page *page, Buf *out);

static inline const char *block_link(const Block *block, size_t cell) {
    return cell < block->links.count ? block->links.items[cell] : NULL;
}
