/* Speed against depth, threads and load. */
#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/history.h"
#include "reports/render/wording.h"
#include "results/store/report_queries.h"

enum { METRIC, RUN, STARTED, LINE, X, VALUE, LOW, HIGH };
enum { MOST_LINES = 6, MOST_TICKS = 4 };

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
    strings_add_all(cells, &table);
    strings_release(&table);
    return ok;
}
