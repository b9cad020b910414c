/* Building a page, block by block. */
#include "reports/render/page.h"

#include "common/util/alloc.h"

Strings *page_add_block(Page *page, BlockKind kind, size_t columns, size_t text_columns) {
    Block *block = PUSH(page->blocks, page->block_count);
    *block = (Block){.kind = kind, .columns = columns, .text_columns = text_columns};
    return &block->cells;
}

Strings *page_add_table(Page *page, const char *const *headings, size_t text_columns) {
    Strings *cells = page_add_block(page, BLOCK_TABLE, 0, text_columns);
    for (; *headings; headings++)
        strings_add(cells, *headings);
    page->blocks[page->block_count - 1].columns = cells->count;
    return cells;
}

void page_drop_empty_fold(Page *page) {
    if (page->block_count > 1 && page->blocks[page->block_count - 1].kind == BLOCK_FOLD)
        strings_release(&page->blocks[--page->block_count].cells);
}

void page_add_fold(Page *page, char *title) {
    page_drop_empty_fold(page);
    strings_adopt(page_add_block(page, BLOCK_FOLD, 0, 0), title);
}

void page_mark_name(Page *page, const char *name) {
    strings_add(&page->blocks[page->block_count - 1].names, name);
}

void page_link(Page *page, char *url) {
    Block *block = &page->blocks[page->block_count - 1];
    while (block->links.count + 1 < block->cells.count)
        strings_adopt(&block->links, NULL);
    strings_adopt(&block->links, url);
}

Strings *page_add_chart(Page *page, Chart *chart) {
    Strings *caption = page_add_block(page, BLOCK_CHART, 0, 0);
    page->blocks[page->block_count - 1].chart = chart;
    strings_add(caption, chart->title);
    return caption;
}

void page_add_picture(Page *page, char *svg, char *caption) {
    strings_adopt(page_add_block(page, BLOCK_PICTURE, 0, 0), caption);
    page->blocks[page->block_count - 1].svg = svg;
}

void page_release(Page *page) {
    for (size_t i = 0; i < page->block_count; i++) {
        strings_release(&page->blocks[i].cells);
        strings_release(&page->blocks[i].links);
        strings_release(&page->blocks[i].names);
        chart_free(page->blocks[i].chart);
        free(page->blocks[i].svg);
        markup_release(&page->blocks[i].markup);
    }
    free(page->blocks);
    *page = (Page){0};
}

void page_emit(Page *page, const ReportFormat *format, Buf *out) {
    format->lay_out(page, out);
    page_release(page);
}
