/* Speed against depth, threads and load; and a GPU's use under the phases of the requests. */
#include <math.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "reports/history.h"
#include "reports/sections.h"
#include "results/store/details.h"

enum { METRIC, RUN, STARTED, LINE, X, VALUE, LOW, HIGH };
enum { MOST_LINES = 6, MOST_TICKS = 4 };
#define TIMELINE_MS 12000.0

static bool same_in(const Rows *rows, size_t a, size_t b, size_t column) {
    return text_equal(rows_text(rows, a, column), rows_text(rows, b, column));
}

/* The figures go in a table too, for a page without charts. Returns where the next chart's rows begin. */
static size_t add_curves(Page *page, const Rows *rows, size_t first, const char *x_name, Strings *table) {
    Metric metric = METRIC_GEN_TPS;
    metric_parse(rows_text(rows, first, METRIC), &metric, &(Error){0});
    Chart *chart = chart_new(xprintf("%s by %s, %.10s, run %.8s", METRICS[metric].title, x_name,
                                     rows_text(rows, first, STARTED), rows_text(rows, first, RUN)),
                             x_name, METRICS[metric].unit);
    chart->from_zero = true;
    size_t row = first;
    for (; row < rows->count && same_in(rows, first, row, METRIC) && same_in(rows, first, row, RUN); row++) {
        bool begins = row == first || !same_in(rows, row - 1, row, LINE);
        if (begins && chart->layer_count == MOST_LINES)
            break;
        if (begins) {
            chart_add_layer(chart, LAYER_CURVE, rows_text(rows, row, LINE));
            strings_adopt(table, xprintf("%.8s", rows_text(rows, row, RUN)));
            strings_adopt(table, xprintf("%s %s", rows_text(rows, row, LINE), METRICS[metric].name));
            strings_adopt(table, xprintf("by %s", x_name));
        }
        double x = rows_number(rows, row, X), value = rows_number(rows, row, VALUE);
        chart_add_point(chart, x, value, rows_number(rows, row, LOW),
                        fmin(rows_number(rows, row, HIGH), 2 * value));
        char tick[32];
        snprintf(tick, sizeof tick, "%g", x);
        chart_add_tick(chart, x, tick);
        char *figure = number_text(value), **cell = &table->items[table->count - 1],
             *longer = xprintf("%s%s %s at %g", *cell, begins ? ":" : ",", figure, x);
        free(*cell);
        *cell = longer;
        free(figure);
    }
    /* Many would run into each other. */
    for (bool many = chart->tick_count > MOST_TICKS; many && chart->tick_count;)
        free(chart->ticks[--chart->tick_count].text);
    page_add_chart(page, chart);
    return row;
}

bool section_curves(Page *page, Store *store, const History *history, Error *err) {
    static const struct {
        Detail detail;
        const char *x_name;
    } KINDS[] = {{DETAIL_DEPTHS, "tokens of context"},
                 {DETAIL_THREADS, "threads"},
                 {DETAIL_CONCURRENCY, "requests at once"},
                 {DETAIL_RATES, "requests a second"}};
    Strings table = {0};
    bool ok = true;
    for (size_t kind = 0; ok && kind < COUNT_OF(KINDS); kind++) {
        Rows rows;
        ok = details_read(store, KINDS[kind].detail, (const char *[]){history->since, history->until, NULL},
                          &rows, err);
        if (rows.count && !table.count)
            strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "Depth, threads and load");
        for (size_t row = 0; row < rows.count;)
            row = add_curves(page, &rows, row, KINDS[kind].x_name, &table);
        strings_release(&rows.cells);
    }
    Strings *cells =
        table.count ? page_add_table(page, (const char *const[]){"run", "curve", "figures", NULL}, 3) : NULL;
    for (size_t i = 0; i < table.count; i++)
        strings_add(cells, table.items[i]);
    strings_release(&table);
    return ok;
}

static bool add_timeline(Page *page, Store *store, const Rows *runs, size_t index, Error *err) {
    char from[32], to[32];
    double began_ms = rows_number(runs, index, 2);
    snprintf(from, sizeof from, "%.0f", began_ms - 500);
    snprintf(to, sizeof to, "%.0f", began_ms + TIMELINE_MS);
    const char *arguments[] = {rows_text(runs, index, 0), from, to};
    Rows use, phases = {0};
    bool ok = details_read(store, DETAIL_GPU_USE, arguments, &use, err) &&
              details_read(store, DETAIL_PHASES, arguments, &phases, err);
    Chart *chart =
        chart_new(xprintf("GPU use at the start of run %.8s, %.10s", arguments[0], rows_text(runs, index, 1)),
                  "seconds", "busy, percent");
    chart->from_zero = true;
    for (size_t phase = 0; phase < 2; phase++) {
        chart_add_layer(chart, LAYER_SHADES, phase ? "generation" : "prompt");
        for (size_t row = 0; row < phases.count; row++)
            chart_add_point(chart, 0, 0, rows_number(&phases, row, phase) / 1000,
                            fmin(rows_number(&phases, row, phase + 1), began_ms + TIMELINE_MS) / 1000);
    }
    for (size_t row = 0; row < use.count; row++) {
        if (!row || !same_in(&use, row - 1, row, 0))
            chart_add_layer(chart, LAYER_LINE, rows_text(&use, row, 1));
        chart_add_point(chart, rows_number(&use, row, 2) / 1000, rows_number(&use, row, 3), NAN, NAN);
    }
    page_add_chart(page, chart);
    strings_release(&phases.cells);
    strings_release(&use.cells);
    return ok;
}

bool section_gpu_timelines(Page *page, Store *store, const History *history, Error *err) {
    Rows runs;
    bool ok = details_read(store, DETAIL_GPU_RUNS, (const char *[]){history->since, history->until, NULL},
                           &runs, err);
    if (runs.count) {
        strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "GPU timelines");
        strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                    "Work that is not shaded is that of further requests, which give the GPU's sensors time "
                    "and are not stored.");
    }
    for (size_t i = 0; ok && i < runs.count; i++)
        ok = add_timeline(page, store, &runs, i, err);
    strings_release(&runs.cells);
    return ok;
}
