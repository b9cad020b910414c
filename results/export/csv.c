/* Exports CSV as in RFC 4180, with one figure in each row. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "results/export/export.h"

static bool starts_formula(const char *text) {
    static const char *const SIGNS[] = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
    text += strspn(text, " \"");
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (*text == *SIGNS[i] && text_after(text, SIGNS[i]))
            return true;
    return false;
}

/* An apostrophe before a formula keeps a spreadsheet from running it. In many locales a semicolon starts a
 * new cell, so a formula after a semicolon gets one too. */
static void add_text(Buf *out, const char *text) {
    Buf plain = {0};
    utf8_add_printable(&plain, text, "");
    const char *start = buf_text(&plain), *quote = strpbrk(start, ",;\"") ? "\"" : "";
    buf_puts(out, quote);
    for (const char *at = start; *at; at++) {
        if ((at == start || at[-1] == ';') && starts_formula(at))
            buf_putc(out, '\'');
        if (*at == '"')
            buf_putc(out, '"');
        buf_putc(out, *at);
    }
    buf_puts(out, quote);
    buf_release(&plain);
}

static void add(Export *export, const StoredFigure *figure) {
    for (size_t i = 0; !export->count && i < FIGURE_COLUMN_COUNT; i++)
        buf_printf(&export->out, "%s%s", FIGURE_COLUMNS[i].name, i + 1 < FIGURE_COLUMN_COUNT ? "," : "\r\n");
    for (size_t i = 0; i < FIGURE_COLUMN_COUNT; i++) {
        const char *cell = figure->cells[i];
        if (cell && FIGURE_COLUMNS[i].type == COLUMN_NUMBER)
            buf_puts(&export->out, cell);
        else if (cell)
            add_text(&export->out, cell);
        buf_puts(&export->out, i + 1 < FIGURE_COLUMN_COUNT ? "," : "\r\n");
    }
}

const Exporter EXPORT_CSV = {"csv", .add = add, .ending = ""};
