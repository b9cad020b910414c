/* Aligned plain text. */
#include "common/base/alloc.h"
#include "common/base/utf8.h"
#include "reports/page.h"

static void write_table(const Block *table, Buf *out) {
    size_t *widths = xcalloc(table->columns, sizeof *widths);
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % table->columns] = MAX(widths[i % table->columns], utf8_count(table->cells.items[i]));
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->columns;
        int padding = (int)(widths[column] - utf8_count(table->cells.items[i]));
        bool text = column < table->text_columns;
        buf_printf(out, "%*s", text ? 0 : padding, "");
        utf8_add_printable(out, table->cells.items[i], "");
        buf_printf(out, "%*s%s", text ? padding : 0, "", column + 1 < table->columns ? "  " : "\n");
    }
    free(widths);
}

void lay_out_terminal(const Page *page, Buf *out) {
    for (const Block *block = page->blocks; block < page->blocks + page->block_count; block++) {
        if (block > page->blocks && !(block->kind == BLOCK_TITLE && block[-1].kind == BLOCK_TITLE))
            buf_putc(out, '\n');
        if (block->kind == BLOCK_TABLE)
            write_table(block, out);
        for (size_t i = 0; block->kind != BLOCK_TABLE && i < block->cells.count; i++) {
            buf_puts(out, (block->kind == BLOCK_TITLE && i) || block->kind == BLOCK_CODE ? "  " : "");
            utf8_add_printable(out, block->cells.items[i], "");
            buf_putc(out, '\n');
        }
    }
}
