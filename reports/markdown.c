/* GitHub-flavoured Markdown. */
#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/utf8.h"
#include "reports/page.h"

static bool is_inside_word(const char *start, const char *c) {
    return c > start && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
}

/* A forge finds mentions, references and links after it has read the escapes. A zero-width space after this
 * character breaks them. */
static bool opens_link(const char *start, const char *c) {
    return (*c == '@' && !is_inside_word(start, c)) || (strchr("#!", *c) && isdigit((unsigned char)c[1])) ||
           text_after(c, "://") || text_after(c, "ww.");
}

/* Nothing in `text` can become markup or HTML, or mention a person. */
static void write_text(Buf *out, const char *text) {
    Buf plain = {0};
    utf8_add_printable(&plain, text, "");
    for (const char *start = buf_text(&plain), *c = start; *c; c++) {
        if (strchr("\\`*[]<>|~#&$", *c) || (strchr("_@", *c) && !is_inside_word(start, c)))
            buf_putc(out, '\\');
        buf_putc(out, *c);
        buf_puts(out, opens_link(start, c) ? "&#8203;" : "");
    }
    buf_release(&plain);
}

/* No line can close the fence, or begin with the slash of one of GitLab's quick actions. */
static void write_code(const Strings *lines, Buf *out) {
    buf_puts(out, "```text\n");
    for (size_t i = 0; i < lines->count; i++) {
        Buf plain = {0};
        utf8_add_printable(&plain, lines->items[i], "");
        const char *start = buf_text(&plain), *first = start + strspn(start, " ");
        for (const char *c = start; *c; c++) {
            buf_puts(out, c == first && strchr("`/", *c) ? "\u200B" : "");
            buf_putc(out, *c);
            buf_puts(out, *c == '@' && !is_inside_word(start, c) ? "\u200B" : "");
        }
        buf_putc(out, '\n');
        buf_release(&plain);
    }
    buf_puts(out, "```\n");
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
        if (block->kind == BLOCK_CODE)
            write_code(&block->cells, out);
        for (size_t i = 0; block->kind != BLOCK_TABLE && block->kind != BLOCK_CODE && i < block->cells.count;
             i++) {
            bool bold = block->kind != BLOCK_LINES && i == 0;
            buf_puts(out, bold ? "**" : "- ");
            write_text(out, block->cells.items[i]);
            buf_puts(out, bold ? "**\n" : "\n");
        }
    }
}
