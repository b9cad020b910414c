/* The report's charts of speed against context depth, threads and load. */
#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/history.h"
#include "reports/render/wording.h"
#include "results/store/report_queries.h"

enum { MOST_CURVES = 6, MOST_TICKS = 4 };

static bool same_in(const SqlRow *a, const SqlRow *b, const char *column) {
    return text_equal(column_text(a, column), column_text(b, column));
}

static bool same_chart(const SqlRow *a, const SqlRow *b) {
    return same_in(a, b, "metric") && same_in(a, b, "run_id");
}

/* Draws the curve that starts at `first`, and adds its figures to `table` for a page without charts. Returns
 * the first row of the next curve. */
static const SqlRow *add_curve(Chart *chart, const SqlRow *first, const SqlRow *end, Strings *table) {
    chart_add_layer(chart, LAYER_CURVE, column_text(first, "curve"));
    Buf figures = {0};
    buf_printf(&figures, "by %s", chart->x_label);
    const SqlRow *row = first;
    for (; row < end && same_chart(first, row) && same_in(first, row, "curve"); row++) {
        double x = column_number(row, "x"), value = column_number(row, "value");
        chart_add_point(chart, x, value, column_number(row, "low"),
                        fmin(column_number(row, "high"), 2 * value));
        char tick[32];
        snprintf(tick, sizeof tick, "%g", x);
        chart_add_tick(chart, x, tick);
        char *figure = number_text(value);
        buf_printf(&figures, "%s %s at %g", row == first ? ":" : ",", figure, x);
        free(figure);
    }
    strings_adopt(table, xprintf("%.8s", column_text(first, "run_id")));
    strings_adopt(table, xprintf("%s %s", column_text(first, "curve"), column_text(first, "metric")));
    strings_adopt(table, buf_take(&figures));
    return row;
}

/* Adds a chart of one metric of one run. Returns the first row of the next chart. */
static const SqlRow *add_chart(Page *page, const SqlRow *first, const SqlRow *end, const char *x_label,
                               Strings *table) {
    Metric metric = METRIC_GEN_TPS;
    metric_parse(column_text(first, "metric"), &metric, &(Error){0});
    char *title = xprintf("%s by %s, %.10s, run %.8s", METRICS[metric].title, x_label,
                          column_text(first, "started"), column_text(first, "run_id"));
    Chart *chart = chart_new(title, x_label, METRICS[metric].unit);
    chart->from_zero = true;
    const SqlRow *row = first;
    while (row < end && same_chart(first, row) && chart->layer_count < MOST_CURVES)
        row = add_curve(chart, row, end, table);
    /* The labels of many ticks would run into each other, so gnuplot then chooses its own. */
    if (chart->tick_count > MOST_TICKS)
        chart_clear_ticks(chart);
    page_add_chart(page, chart);
    return row;
}

bool section_curves(Page *page, Store *store, const History *history, Error *err) {
    static const struct {
        const char *name, *label;
    } AXES[] = {{"depth", "tokens of context"},
                {"threads", "threads"},
                {"concurrency", "requests at once"},
                {"rate", "requests a second"}};
    ReportPeriod period = {history->since, history->until};
    Strings table = {0};
    bool ok = true;
    for (size_t axis = 0; ok && axis < COUNT_OF(AXES); axis++) {
        SqlRows rows = {0};
        ok = report_query_curves(store, period, AXES[axis].name, &rows, err);
        if (rows.count && !table.count)
            strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "Depth, threads and load");
        for (const SqlRow *row = rows.items; row && row < rows.items + rows.count;)
            row = add_chart(page, row, rows.items + rows.count, AXES[axis].label, &table);
        sql_rows_release(&rows);
    }
    if (table.count)
        strings_add_all(page_add_table(page, (const char *const[]){"run", "curve", "figures", NULL}, 3),
                        &table);
    strings_release(&table);
    return ok;
}
