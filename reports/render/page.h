/* A page is what a report says, as blocks of plain text. The terminal, Markdown and HTML formats only lay a
 * page out and escape it, so they cannot disagree about its content. */
#pragma once

#include "reports/charts/chart.h"
#include "reports/render/format.h"
#include "reports/render/markup.h"

typedef enum {
    BLOCK_TITLE,  /* the first cell is a title, and the others are lines under it */
    BLOCK_LINES,  /* each cell is a line */
    BLOCK_REMARK, /* one cell, an aside on the block before it */
    BLOCK_TABLE,
    BLOCK_VERDICT, /* the conclusion, which is emphasised; any further cells are "Label: text" lines under it
                    */
    /* One cell, the title of details that Markdown folds away, up to the next such block. If a page begins
     * with one, all the rest of the page is folded under it. */
    BLOCK_FOLD,
    BLOCK_CODE,    /* each cell is a line in a fixed-width font */
    BLOCK_HEADING, /* one cell, which starts a section */
    BLOCK_CHART,   /* the cells are the chart's caption */
    BLOCK_PICTURE  /* the caption of a picture as wide as the page, which only HTML shows */
} BlockKind;

/* A table's cells go row by row, starting with the headings. The first `text_columns` columns are aligned
 * left, and the others, which hold numbers, right. */
typedef struct {
    BlockKind kind;
    Strings cells;
    size_t columns, text_columns;
    Strings links; /* each cell's URL or NULL; the list may be shorter than `cells` */
    Strings names; /* of functions, files and the like, which are set as code wherever a cell has them */
    Chart *chart;  /* owned; NULL except in BLOCK_CHART */
    char *svg;     /* owned; NULL except in BLOCK_PICTURE */
    Markup markup;
} Block;

typedef struct Page {
    Block *blocks;
    size_t block_count;
} Page;

/* Returns the new block's cells, for the caller to fill. The pointer is valid until the next block
 * is added. */
Strings *page_add_block(Page *page, BlockKind kind, size_t columns, size_t text_columns);
/* The same for a table. The list of `headings` ends with NULL. */
Strings *page_add_table(Page *page, const char *const *headings, size_t text_columns);
/* Takes the title. A fold that has got no content is replaced by the next one. */
void page_add_fold(Page *page, char *title);
/* Removes the last block if it is a fold, other than one that begins the page. */
void page_drop_empty_fold(Page *page);
/* Has `name` set as code in the last block. */
void page_mark_name(Page *page, const char *name);
/* Makes the last cell of the page a link. It takes `url`, which may be NULL for no link. */
void page_link(Page *page, char *url);
/* Takes the chart, and returns the lines of its caption, which start with the chart's title. */
Strings *page_add_chart(Page *page, Chart *chart);
/* Takes both texts. `svg` is written as it is, so it must be safe. */
void page_add_picture(Page *page, char *svg, char *caption);
void page_release(Page *page);
/* Appends the page in `format`, which must not be JSON, and releases the page. */
void page_emit(Page *page, const ReportFormat *format, Buf *out);

void lay_out_terminal(const Page *page, Buf *out);
void lay_out_markdown(const Page *page, Buf *out);

static inline const char *block_link(const Block *block, size_t cell) {
    return cell < block->links.count ? block->links.items[cell] : NULL;
}
