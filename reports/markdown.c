/* GitHub-flavoured Markdown. */
#include <ctype.h>
#include <string.h>

#include "common/base/utf8.h"
#include "reports/page.h"

/* Nothing in `text` can become markup or HTML, or mention a person. */
static void write_text(Buf *out, const char *text) {
    Buf plain = {0};
    utf8_add_printable(&plain, text, "");
    for (const char *start = buf_text(&plain), *c = start; *c; c++) {
        bool inside_word = c > start && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        if (strchr("\\`*[]<>|~#&$", *c) || (strchr("_@", *c) && !inside_word))
            buf_putc(out, '\\');
        buf_putc(out, *c);
        /* A forge finds mentions after it has read the escapes; a zero-width space breaks them. */
        if (*c == '@' && !inside_word)
            buf_puts(out, "&#8203;");
    }
    buf_release(&plain);
}

static void write_table(const Block *table, Buf *out) {
    for (size_t i = 0; i < table->cells.count; i++) {
        buf_puts(out, "| ");
        write_text(out, table->cells.items[i]);
        buf_puts(out, (i + 1) % table->columns ? " " : " |\n");
        for (size_t column = 0; i + 1 == table->columns && column <= table->columns; column++)
            buf_puts(out, column == table->columns ? "|\n" : column < table->text_columns ? "|---" : "|--:");
    }
}

void lay_out_markdown(const Page *page, Buf *out) {
    for (const Block *block = page->blocks; block < page->blocks + page->block_count; block++) {
        buf_puts(out, block > page->blocks ? "\n" : "");
        if (block->kind == BLOCK_TABLE)
            write_table(block, out);
        for (size_t i = 0; block->kind != BLOCK_TABLE && i < block->cells.count; i++) {
            bool bold = block->kind != BLOCK_LINES && i == 0;
            buf_puts(out, bold ? "**" : "- ");
            write_text(out, block->cells.items[i]);
            buf_puts(out, bold ? "**\n" : "\n");
        }
    }
}
