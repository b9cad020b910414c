/* Exports the custom format of github-action-benchmark. */
#include <math.h>

#include "common/util/alloc.h"
#include "results/export/export.h"

static void add(Export *export, const StoredFigure *figure) {
    Buf *out = &export->out;
    const char *const *cells = figure->cells;
    char *benchmark = export_benchmark_name(figure),
         *name = xprintf("%s %s", benchmark, cells[FIGURE_METRIC]);
    buf_puts(out, export->count ? ",\n{\"name\":" : "[\n{\"name\":");
    export_quote(out, name);
    buf_puts(out, ",\"unit\":");
    export_quote(out, cells[FIGURE_UNIT]);
    buf_printf(out, ",\"value\":%s", cells[FIGURE_VALUE]);
    Estimate numbers = stored_figure_numbers(figure);
    if (isfinite(numbers.high - numbers.low))
        buf_printf(out, ",\"range\":\"± %.3g\"",
                   fmax(numbers.high - numbers.value, numbers.value - numbers.low));
    buf_puts(out, ",\"extra\":");
    export_quote(out, cells[FIGURE_RUN]);
    buf_putc(out, '}');
    free(name);
    free(benchmark);
}

const Exporter EXPORT_ACTION = {"github-action-benchmark", .is_snapshot = true, .has_one_direction = true,
                                .add = add, .ending = "\n]\n"};
