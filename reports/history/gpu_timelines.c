/* The report's charts of how busy each GPU was at the start of a run, with the requests' phases shaded. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/history/history.h"
#include "results/store/report_queries.h"

/* What a chart shows before and after the first counted request was sent. */
#define BEFORE_MS 500.0
#define AFTER_MS 12000.0

/* Shades each request from the time in one column to that in another, but not past `end_ms`. */
static void shade_phase(Chart *chart, const char *title, const SqlRows *requests, const char *from,
                        const char *to, double end_ms) {
    chart_add_layer(chart, LAYER_SHADES, title);
    for (size_t i = 0; i < requests->count; i++) {
        const SqlRow *request = &requests->items[i];
        chart_add_point(chart, 0, 0, column_number(request, from) / 1000,
                        fmin(column_number(request, to), end_ms) / 1000);
    }
}

static void add_gpu_lines(Chart *chart, const SqlRows *readings) {
    for (size_t i = 0; i < readings->count; i++) {
        const SqlRow *reading = &readings->items[i];
        if (i == 0 || column_count(reading - 1, "sensor_no") != column_count(reading, "sensor_no"))
            chart_add_layer(chart, LAYER_LINE, column_text(reading, "name"));
        chart_add_point(chart, column_number(reading, "at_ms") / 1000, column_number(reading, "busy_pct"),
                        NAN, NAN);
    }
}

static bool add_timeline(Page *page, Store *store, const SqlRow *run, Error *err) {
    double began_ms = column_number(run, "first_request_ms");
    RunExcerpt excerpt = {column_text(run, "id"), began_ms - BEFORE_MS, began_ms + AFTER_MS};
    SqlRows readings = {0}, requests = {0};
    bool ok = report_query_gpu_use(store, excerpt, &readings, err) &&
              report_query_request_times(store, excerpt, &requests, err);
    char *title =
        xprintf("GPU use at the start of run %.8s, %.10s", excerpt.run_id, column_text(run, "started"));
    Chart *chart = chart_new(title, "seconds", "busy, percent");
    chart->from_zero = true;
    shade_phase(chart, "prompt", &requests, "sent_ms", "first_token_ms", excerpt.to_ms);
    shade_phase(chart, "generation", &requests, "first_token_ms", "ended_ms", excerpt.to_ms);
    add_gpu_lines(chart, &readings);
    page_add_chart(page, chart);
    sql_rows_release(&requests);
    sql_rows_release(&readings);
    return ok;
}

bool section_gpu_timelines(Page *page, Store *store, const History *history, Error *err) {
    SqlRows runs = {0};
    bool ok = report_query_gpu_runs(store, (ReportPeriod){history->since, history->until}, &runs, err);
    if (runs.count) {
        strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "GPU timelines");
        strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                    "Work that is not shaded is that of further requests, which give the GPU's sensors time "
                    "and are not stored.");
    }
    for (size_t i = 0; ok && i < runs.count; i++)
        ok = add_timeline(page, store, &runs.items[i], err);
    sql_rows_release(&runs);
    return ok;
}
