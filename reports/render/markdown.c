/* Lays a page out as GitHub-flavoured Markdown. The text may be a stranger's and goes into comments on GitHub
 * and GitLab, so all of it is escaped. */
#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/render/page.h"

#define ZERO_WIDTH_SPACE "\u200B"

static bool is_inside_word(const char *start, const char *c) {
    return c > start && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
}

/* Whether a mention (@name), a reference (#12, !12) or a link starts at `c`. A forge finds those even if they
 * are escaped with a backslash, but a zero-width space after this character breaks them. */
static bool opens_link(const char *start, const char *c) {
    return (*c == '@' && !is_inside_word(start, c)) || (strchr("#!", *c) && isdigit((unsigned char)c[1])) ||
           text_after(c, "://") || text_after(c, "ww.");
}

/* The length of the longest of `names` that stands at `c` as whole words, or 0. A name with any character
 * that could end a code span, or be taken for markup by a laxer reader, stays plain text. */
static size_t name_length_at(const Strings *names, const char *start, const char *c) {
    static const char SAFE[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.:/ ";
    size_t longest = 0;
    for (size_t i = 0; (c == start || c[-1] == ' ') && i < names->count; i++) {
        const char *name = names->items[i], *after = text_after(c, name);
        if (after && strchr(" ,.;", *after) && !name[strspn(name, SAFE)] && !strstr(name, "//"))
            longest = MAX(longest, strlen(name));
    }
    return longest;
}

/* Nothing in `text` can become markup or HTML, or mention a person. A backslash escapes nothing within one of
 * our own HTML elements, so there `in_html` asks for character references. */
static void write_text(Buf *out, const char *text, const Strings *names, bool in_html) {
    Buf plain = {0};
    utf8_add_printable(&plain, text, "");
    for (const char *start = buf_text(&plain), *c = start; *c; c++) {
        size_t name_length = name_length_at(names, start, c);
        if (name_length) {
            buf_printf(out, "`%.*s`", (int)name_length, c);
            c += name_length - 1;
            continue;
        }
        if (strchr("\\`*[]<>|~#&$", *c) || (strchr("_@", *c) && !is_inside_word(start, c)))
            buf_printf(out, in_html ? "&#%d;" : "\\%c", *c);
        else
            buf_putc(out, *c);
        if (opens_link(start, c))
            buf_puts(out, "&#8203;");
    }
    buf_release(&plain);
}

/* Zero-width spaces keep a line from closing the code fence, from mentioning a person, and from starting with
 * the slash of a GitLab quick action such as /close. */
static void write_code(const Strings *lines, Buf *out) {
    buf_puts(out, "```text\n");
    for (size_t i = 0; i < lines->count; i++) {
        Buf plain = {0};
        utf8_add_printable(&plain, lines->items[i], "");
        const char *start = buf_text(&plain), *first = start + strspn(start, " ");
        for (const char *c = start; *c; c++) {
            if (c == first && strchr("`/", *c))
                buf_puts(out, ZERO_WIDTH_SPACE);
            buf_putc(out, *c);
            if (*c == '@' && !is_inside_word(start, c))
                buf_puts(out, ZERO_WIDTH_SPACE);
        }
        buf_putc(out, '\n');
        buf_release(&plain);
    }
    buf_puts(out, "```\n");
}

static void write_url(Buf *out, const char *url) {
    for (const char *c = url; *c; c++)
        buf_printf(out, isalnum((unsigned char)*c) || strchr(":/.-_%?=", *c) ? "%c" : "%%%02X",
                   (unsigned char)*c);
}

static void write_cell(const Block *block, size_t cell, Buf *out) {
    const char *url = block_link(block, cell);
    buf_puts(out, url ? "[" : "");
    write_text(out, block->cells.items[cell], &block->names, false);
    if (!url)
        return;
    buf_puts(out, "](");
    write_url(out, url);
    buf_putc(out, ')');
}

/* The line under the headings, which gives each column's alignment. */
static void write_alignments(const Block *table, Buf *out) {
    for (size_t column = 0; column < table->columns; column++)
        buf_puts(out, column < table->text_columns ? "|---" : "|--:");
    buf_puts(out, "|\n");
}

static void write_table(const Block *table, Buf *out) {
    for (size_t i = 0; i < table->cells.count; i++) {
        buf_puts(out, "| ");
        write_cell(table, i, out);
        buf_puts(out, (i + 1) % table->columns ? " " : " |\n");
        if (i + 1 == table->columns)
            write_alignments(table, out);
    }
}

static void write_line(const Block *block, size_t cell, const char *before, const char *after, Buf *out) {
    buf_puts(out, before);
    write_cell(block, cell, out);
    buf_printf(out, "%s\n", after);
}

static void write_labelled_line(const Block *block, size_t cell, Buf *out) {
    const char *text = block->cells.items[cell], *colon = strstr(text, ": ");
    char *label = xstrndup(text, colon ? (size_t)(colon - text) + 1 : 0);
    buf_puts(out, colon ? "- **" : "- ");
    write_text(out, label, &(Strings){0}, false);
    buf_puts(out, colon ? "**" : "");
    write_text(out, text + strlen(label), &block->names, false);
    buf_putc(out, '\n');
    free(label);
}

static void write_lines(const Block *block, Buf *out) {
    for (size_t i = 0; i < block->cells.count; i++)
        if (block->kind == BLOCK_HEADING)
            write_line(block, i, "## ", "", out);
        else if (block->kind == BLOCK_REMARK)
            write_line(block, i, "*", "*", out);
        else if (block->kind != BLOCK_LINES && i == 0)
            write_line(block, i, "**", "**", out);
        else if (block->kind == BLOCK_VERDICT)
            write_labelled_line(block, i, out);
        else
            write_line(block, i, "- ", "", out);
    if (!block->chart)
        return;
    buf_puts(out, "\n![chart](");
    write_url(out, block->chart->path);
    buf_puts(out, ")\n");
}

static void open_fold(const Block *fold, bool closes_another, Buf *out) {
    buf_puts(out, closes_another ? "</details>\n<details><summary>" : "<details><summary>");
    write_text(out, fold->cells.items[0], &(Strings){0}, true);
    buf_puts(out, "</summary>\n");
}

void lay_out_markdown(const Page *page, Buf *out) {
    const Block *fold = NULL;
    for (const Block *block = page->blocks; block < page->blocks + page->block_count; block++) {
        if ((block->chart && !block->chart->path) || block->svg)
            continue;
        buf_puts(out, block > page->blocks ? "\n" : "");
        if (block->kind == BLOCK_FOLD && fold != page->blocks) {
            open_fold(block, fold != NULL, out);
            fold = block;
        } else if (block->kind == BLOCK_TABLE) {
            write_table(block, out);
        } else if (block->kind == BLOCK_CODE) {
            write_code(&block->cells, out);
        } else {
            write_lines(block, out);
        }
    }
    buf_puts(out, fold ? "\n</details>\n" : "");
}
