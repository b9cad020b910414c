/* Exports {"figures":[...]}, with one figure on each line. Scripts rely on the names of the members. */
#include "common/util/text.h"
#include "results/export/export.h"

static void add_value(Buf *out, ColumnType type, const char *cell) {
    if (!cell)
        buf_puts(out, "null");
    else if (type == COLUMN_TEXT)
        export_quote(out, cell);
    else if (type == COLUMN_FLAG)
        buf_puts(out, text_equal(cell, "0") ? "false" : "true");
    else
        buf_puts(out, cell);
}

static void add(Export *export, const StoredFigure *figure) {
    buf_puts(&export->out, export->count ? ",\n" : "{\"figures\":[\n");
    for (size_t i = 0; i < FIGURE_COLUMN_COUNT; i++) {
        buf_puts(&export->out, i ? ",\"" : "{\"");
        buf_puts(&export->out, FIGURE_COLUMNS[i].name);
        buf_puts(&export->out, "\":");
        add_value(&export->out, FIGURE_COLUMNS[i].type, figure->cells[i]);
    }
    buf_putc(&export->out, '}');
}

const Exporter EXPORT_JSON = {"json", .add = add, .ending = "\n]}\n"};
