#include "reports/render/markup.h"

#include "common/util/alloc.h"
#include "reports/render/page.h"

static Block *last_block(Page *page) {
    return &page->blocks[page->block_count - 1];
}

Strings *page_open_group(Page *page, Group group, char *title) {
    Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(lines, title);
    last_block(page)->markup.opens = group;
    return lines;
}

void page_close_group(Page *page) {
    last_block(page)->markup.closes++;
}

void page_set_anchor(Page *page, char *anchor) {
    last_block(page)->markup.anchor = anchor;
}

CellMarkup *page_mark_cell(Page *page) {
    Block *block = last_block(page);
    while (block->markup.cell_count < block->cells.count)
        (void)PUSH(block->markup.cells, block->markup.cell_count);
    return &block->markup.cells[block->cells.count - 1];
}

void page_add_badge(Page *page, const char *text, Tone tone) {
    strings_add(&last_block(page)->cells, text);
    *page_mark_cell(page) = (CellMarkup){.form = CELL_BADGE, .tone = tone};
}

void page_add_fact(Page *page, const char *key, char *value) {
    strings_adopt(&last_block(page)->cells, xprintf("%s: %s", key, value));
    page_mark_cell(page)->form = CELL_FACT;
    free(value);
}

void page_add_topic(Page *page, PageTopic topic) {
    Block *block = last_block(page);
    *PUSH(block->markup.topics, block->markup.topic_count) =
        (PlacedTopic){{xstrdup(topic.target), xstrdup(topic.case_name), topic.metric},
                      block->kind == BLOCK_TABLE ? (block->cells.count - 1) / block->columns : 0};
}

CellMarkup markup_of_cell(const Markup *markup, size_t cell) {
    return cell < markup->cell_count ? markup->cells[cell] : (CellMarkup){0};
}

void markup_release(Markup *markup) {
    for (size_t i = 0; i < markup->cell_count; i++) {
        free(markup->cells[i].drawing);
        free(markup->cells[i].anchor);
    }
    for (size_t i = 0; i < markup->topic_count; i++) {
        free((char *)markup->topics[i].topic.target);
        free((char *)markup->topics[i].topic.case_name);
    }
    free(markup->cells);
    free(markup->topics);
    free(markup->anchor);
    *markup = (Markup){0};
}
