/* The charts of speed against context depth, threads and load, and of latency against throughput. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"

enum { MOST_CURVES = 6 };
/* A swept value that grows at least this much, as one that doubles does, gets a logarithmic axis. */
#define LOGARITHMIC_SWEEP 8.0

static const struct {
    const char *view, *x_label;
} AXES[] = {{"depth", "tokens of context"},
            {"threads", "threads"},
            {"concurrency", "requests at once"},
            {"rate", "requests a second"},
            {"throughput", "throughput, tok/s"}};

static bool same_in(const SqlRow *a, const SqlRow *b, const char *column) {
    return text_equal(column_text(a, column), column_text(b, column));
}

static void add_swept_point(Chart *chart, const SqlRow *row, ChartPoint point) {
    char *tick = xprintf("%g", point.x);
    chart_add_tick(chart, point.x, tick);
    point.tip.label = xprintf("%s: %s", chart->x_label, tick);
    point.tip.value = estimate_text(stored_metric(row), point.y, point.low, point.high);
    point.high = point.high > 2 * point.y ? 2 * point.y : point.high;
    chart_add_point(chart, point);
    free(tick);
}

/* Here x is measured too, so a note gives each point's load. */
static void add_load_point(Chart *chart, const SqlRow *row, ChartPoint point) {
    double load = column_number(row, "load");
    bool is_rate = text_equal(column_text(row, "load_kind"), "r");
    char *latency = value_text(stored_metric(row), point.y),
         *throughput = value_text(METRIC_TOTAL_TPS, point.x);
    PointTip tip = {.label = xprintf("requests %s: %g", is_rate ? "a second" : "at once", load),
                    .value = xprintf("%s at %s", latency, throughput)};
    chart_add_point(chart, (ChartPoint){point.x, point.y, NAN, NAN, tip});
    chart_add_note(chart, point.x, point.y, xprintf("%s%g", column_text(row, "load_kind"), load));
    free(throughput);
    free(latency);
}

static Chart *new_chart(Metric metric, const char *view) {
    size_t axis = 0;
    while (axis + 1 < COUNT_OF(AXES) && !text_equal(AXES[axis].view, view))
        axis++;
    char *unit = unit_text(metric),
         *title = text_equal(view, "throughput")
                      ? xprintf("%s against throughput", metric_plain_name(metric))
                      : xprintf("%s by %s", metric_plain_name(metric), AXES[axis].x_label);
    Chart *chart = chart_new(capitalised(title), AXES[axis].x_label, unit);
    free(unit);
    return chart;
}

/* Adds a chart of one metric. Returns the first row of the next chart. */
static const SqlRow *add_chart(Page *page, const SqlRow *first, const SqlRow *end, const char *view) {
    bool is_latency = text_equal(view, "throughput");
    Chart *chart = new_chart(stored_metric(first), view);
    page_add_chart(page, chart);
    double least = INFINITY, most = 0;
    const SqlRow *row = first;
    for (; row < end && same_in(first, row, "metric"); row++) {
        if (row == first || !same_in(row, row - 1, "curve")) {
            if (chart->layer_count == MOST_CURVES)
                break;
            chart_add_layer(chart, LAYER_CURVE, column_text(row, "curve"));
        }
        ChartPoint point = {.x = column_number(row, "x"),
                            .y = column_number(row, "value"),
                            .low = column_number(row, "low"),
                            .high = column_number(row, "high")};
        (is_latency ? add_load_point : add_swept_point)(chart, row, point);
        page_add_topic(
            page, (PageTopic){column_text(row, "target"), column_text(row, "case_name"), stored_metric(row)});
        least = fmin(least, point.y);
        most = fmax(most, point.y);
    }
    chart->logarithmic = is_latency && most > LOGARITHMIC_SPAN * least;
    chart->from_zero = !chart->logarithmic;
    chart->x_logarithmic = chart->tick_count && chart->ticks->x > 0 &&
                           chart->ticks[chart->tick_count - 1].x >= LOGARITHMIC_SWEEP * chart->ticks->x;
    return row;
}

void add_curve_charts(Report *report, const SqlRow *run, const char *view) {
    SqlRows rows = report_view_rows(report, "curves", run, view);
    for (const SqlRow *row = rows.items; row && row < rows.items + rows.count;)
        row = add_chart(report->page, row, rows.items + rows.count, view);
    sql_rows_release(&rows);
}
