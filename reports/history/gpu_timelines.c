/* The report's charts of how busy each GPU was at the start of a run, with the requests' phases shaded. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/history/report.h"

enum { MOST_RUNS = 3 };

/* What a chart shows before and after the first counted request was sent. */
#define BEFORE_MS 500.0
#define AFTER_MS 12000.0

/* Shades each request from the time in one column to that in another, but not past `end_ms`. */
static void shade_phase(Chart *chart, const char *title, const SqlRows *requests, const char *from,
                        const char *to, double end_ms) {
    chart_add_layer(chart, LAYER_SHADES, title);
    for (size_t i = 0; i < requests->count; i++) {
        const SqlRow *request = &requests->items[i];
        chart_add_point(chart, (ChartPoint){.low = column_number(request, from) / 1000,
                                            .high = fmin(column_number(request, to), end_ms) / 1000});
    }
}

static void add_gpu_lines(Chart *chart, const SqlRows *readings) {
    for (size_t i = 0; i < readings->count; i++) {
        const SqlRow *reading = &readings->items[i];
        if (i == 0 || column_count(reading - 1, "sensor_no") != column_count(reading, "sensor_no"))
            chart_add_layer(chart, LAYER_LINE, column_text(reading, "name"));
        double at_s = column_number(reading, "at_ms") / 1000, busy_pct = column_number(reading, "busy_pct");
        PointTip tip = {.label = xprintf("at %.2f s", at_s),
                        .value = value_text(METRIC_GPU_UTIL_PCT, busy_pct)};
        chart_add_point(chart, (ChartPoint){at_s, busy_pct, NAN, NAN, tip});
    }
}

static void add_timeline(Report *report, const SqlRow *run) {
    double began_ms = column_number(run, "first_request_ms");
    ReportScope excerpt = {
        .run_id = column_text(run, "id"), .from_ms = began_ms - BEFORE_MS, .to_ms = began_ms + AFTER_MS};
    SqlRows readings = report_rows(report, "gpu_use", excerpt),
            requests = report_rows(report, "request_times", excerpt);
    char *title = xprintf("GPU use at the start of %s, in run %.8s of %.10s", column_text(run, "case_name"),
                          excerpt.run_id, column_text(run, "started"));
    Chart *chart = chart_new(title, "seconds", "busy, percent");
    chart->from_zero = chart->is_wide = true;
    shade_phase(chart, "prompt", &requests, "sent_ms", "first_token_ms", excerpt.to_ms);
    shade_phase(chart, "generation", &requests, "first_token_ms", "ended_ms", excerpt.to_ms);
    add_gpu_lines(chart, &readings);
    page_add_chart(report->page, chart);
    page_add_topic(report->page, (PageTopic){column_text(run, "target"), column_text(run, "case_name"),
                                             METRIC_GPU_UTIL_PCT});
    report_note_run(report, excerpt.run_id);
    sql_rows_release(&requests);
    sql_rows_release(&readings);
}

void section_gpu_timelines(Report *report) {
    ReportScope scope = report->scope;
    scope.limit = MOST_RUNS;
    SqlRows runs = report_rows(report, "gpu_runs", scope);
    if (runs.count) {
        report_add_heading(report, "GPU timelines");
        report_add_line(report,
                        xstrdup("Work that is not shaded is that of further requests, which give the GPU's "
                                "sensors time and are not stored."));
    }
    for (size_t i = 0; i < runs.count; i++)
        add_timeline(report, &runs.items[i]);
    sql_rows_release(&runs);
}
