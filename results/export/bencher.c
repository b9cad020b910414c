/* Exports the Bencher Metric Format, in which each benchmark holds its measures. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/hash.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "results/export/export.h"

enum { LONGEST_NAME = 1024, HASH_DIGITS = 16 };

/* A name that is too long for Bencher is cut, and ends with a hash of the whole name so that it stays
 * unique. */
static void add_name(Buf *out, const char *name) {
    size_t length = strlen(name);
    char *fitting = length <= LONGEST_NAME
                        ? xstrdup(name)
                        : xprintf("%.*s %.*s", (int)utf8_valid_length(name, LONGEST_NAME - HASH_DIGITS - 1),
                                  name, HASH_DIGITS, hash_bytes(name, length).hex);
    export_quote(out, fitting);
    free(fitting);
}

static void add(Export *export, const StoredFigure *figure) {
    Buf *out = &export->out;
    const char *const *cells = figure->cells;
    char *name = export_benchmark_name(figure);
    if (text_equal(name, export->last_benchmark)) {
        buf_putc(out, ',');
    } else {
        buf_puts(out, export->count ? "},\n" : "{\n");
        add_name(out, name);
        buf_puts(out, ":{");
    }
    free(export->last_benchmark);
    export->last_benchmark = name;
    export_quote(out, cells[FIGURE_METRIC]);
    buf_printf(out, ":{\"value\":%s", cells[FIGURE_VALUE]);
    if (cells[FIGURE_LOW] && cells[FIGURE_HIGH])
        buf_printf(out, ",\"lower_value\":%s,\"upper_value\":%s", cells[FIGURE_LOW], cells[FIGURE_HIGH]);
    buf_putc(out, '}');
}

const Exporter EXPORT_BENCHER = {"bencher", .is_snapshot = true, .add = add, .ending = "}\n}\n"};
