/* The report's section on servers under load: what `capacity` found, and throughput against latency. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/history.h"
#include "reports/render/wording.h"
#include "results/store/report_queries.h"

enum { MOST_CURVES = 6 };

static void add_searches(Page *page, const SqlRows *rows) {
    Strings *cells = page_add_table(page,
                                    (const char *const[]){"date", "run", "target", "case", "goals", "ending",
                                                          "met at req/s", "not met at req/s", NULL},
                                    6);
    for (const SqlRow *row = rows->items; row < rows->items + rows->count; row++) {
        strings_adopt(cells, xprintf("%.10s", column_text(row, "started")));
        strings_adopt(cells, xprintf("%.8s", column_text(row, "run_id")));
        strings_add(cells, column_text(row, "label"));
        strings_add(cells, column_text(row, "case_name"));
        strings_adopt(cells,
                      xprintf("%g%% within %g ms, then %g ms a token", column_number(row, "attainment_pct"),
                              1000 * column_number(row, "goal_ttft_s"),
                              1000 * column_number(row, "goal_gap_s")));
        strings_add(cells, column_text(row, "ending"));
        strings_adopt(cells, number_text(column_number(row, "low")));
        strings_adopt(cells, number_text(column_number(row, "high")));
    }
}

static bool same_in(const SqlRow *a, const SqlRow *b, const char *column) {
    return text_equal(column_text(a, column), column_text(b, column));
}

/* Adds a chart of one metric of one run. Returns the first row of the next chart. */
static const SqlRow *add_chart(Page *page, const SqlRow *first, const SqlRow *end) {
    Metric metric = METRIC_E2E_MS;
    metric_parse(column_text(first, "metric"), &metric, &(Error){0});
    char *title = xprintf("%s against throughput, %.10s, run %.8s", METRICS[metric].title,
                          column_text(first, "started"), column_text(first, "run_id"));
    Chart *chart = chart_new(title, METRICS[METRIC_TOTAL_TPS].title, METRICS[metric].unit);
    double least = INFINITY, most = 0;
    const SqlRow *row = first;
    for (; row < end && same_in(first, row, "run_id") && same_in(first, row, "metric"); row++) {
        if (row == first || !same_in(row, row - 1, "curve")) {
            if (chart->layer_count == MOST_CURVES)
                break;
            chart_add_layer(chart, LAYER_CURVE, column_text(row, "curve"));
        }
        double x = column_number(row, "throughput"), y = column_number(row, "value");
        chart_add_point(chart, x, y, NAN, NAN);
        chart_add_note(chart, x, y, xprintf("%s%g", column_text(row, "kind"), column_number(row, "load")));
        least = fmin(least, y);
        most = fmax(most, y);
    }
    chart->logarithmic = most > LOGARITHMIC_SPAN * least;
    chart->from_zero = !chart->logarithmic;
    page_add_chart(page, chart);
    return row;
}

bool section_load_curves(Page *page, Store *store, const History *history, size_t limit, Error *err) {
    ReportPeriod period = {history->since, history->until};
    SqlRows searches = {0}, points = {0};
    bool ok = report_query_capacities(store, period, limit, &searches, err) &&
              report_query_load_curves(store, period, &points, err);
    if (searches.count) {
        strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "Capacity");
        add_searches(page, &searches);
    }
    for (const SqlRow *row = points.items; row && row < points.items + points.count;)
        row = add_chart(page, row, points.items + points.count);
    sql_rows_release(&points);
    sql_rows_release(&searches);
    return ok;
}
