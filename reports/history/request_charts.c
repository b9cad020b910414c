/* The charts that are made from a run's single requests: the first token of each turn, and time and memory as
 * a process ages. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"
#include "results/stats/summary/steps.h"
#include "results/stats/summary/timecourse.h"
#include "results/store/stored_samples.h"

enum { MOST_TARGETS = 6, MOST_POINTS = 300 };
/* Fewer requests say nothing about age. */
enum { FEWEST_REQUESTS = 20 };

/* One chart for each case, with a layer for each target. */
typedef struct {
    Metric metric;
    const char *what, *x_label;
    /* Adds the layer's points. */
    void (*add_points)(Chart *chart, const Result *result);
    LayerKind kind;
} RequestChart;

static char *turn_text(StepFigures figures) {
    Buf text = {0};
    char *wait = value_text(METRIC_TTFT_MS, figures.ttft_ms);
    buf_puts(&text, wait);
    if (figures.prompt_tokens > 0)
        buf_printf(&text, ", for %.0f tokens", figures.prompt_tokens);
    if (figures.cached_pct >= 0)
        buf_printf(&text, ", %s%.0f%% cached", figures.cache_is_reported ? "" : "about ", figures.cached_pct);
    free(wait);
    return buf_take(&text);
}

static void add_turns(Chart *chart, const Result *result) {
    for (size_t step = 0; step < steps_count(result); step++) {
        StepFigures figures = steps_figures(result, step);
        PointTip tip = {.label = xstrdup(figures.name), .value = turn_text(figures)};
        chart_add_point(chart, (ChartPoint){(double)step, figures.ttft_ms, NAN, NAN, tip});
        chart_add_tick(chart, (double)step, figures.name);
    }
}

/* The requests to the latest start. The largest value of each stretch stands for it, so that no stall is
 * hidden. */
static void add_course(Chart *chart, const Result *result, Metric metric) {
    Timecourse course = timecourse_of(result);
    const double *values =
        (metric == METRIC_RSS_MB ? course.private_mb : course.total_ms) + course.first_of_start;
    size_t served = course.count - course.first_of_start,
           points = served < FEWEST_REQUESTS ? 0 : MIN(served, MOST_POINTS);
    for (size_t point = 0; point < points; point++) {
        size_t largest = point * served / points;
        for (size_t i = largest; i < (point + 1) * served / points; i++)
            largest = values[i] > values[largest] ? i : largest;
        PointTip tip = {.label = xprintf("request %zu", largest + 1),
                        .value = value_text(metric, values[largest])};
        chart_add_point(chart, (ChartPoint){(double)largest + 1, values[largest] > 0 ? values[largest] : NAN,
                                            NAN, NAN, tip});
    }
    timecourse_release(&course);
}

static void add_times(Chart *chart, const Result *result) {
    add_course(chart, result, METRIC_E2E_MS);
}

static void add_memory(Chart *chart, const Result *result) {
    add_course(chart, result, METRIC_RSS_MB);
}

/* `rows` are those of one case, and `results` their samples. */
static void add_chart(Page *page, const RequestChart *kind, const SqlRow *rows, const Result *results,
                      size_t count) {
    char *unit = unit_text(kind->metric);
    Chart *chart =
        chart_new(xprintf("%s in %s", kind->what, column_text(rows, "case_name")), kind->x_label, unit);
    free(unit);
    chart->from_zero = kind->metric != METRIC_RSS_MB;
    for (size_t i = 0; i < count; i++) {
        chart_add_layer(chart, kind->kind, column_text(&rows[i], "label"));
        if (results[i].sample_count)
            kind->add_points(chart, &results[i]);
    }
    if (!chart_has_points(chart)) {
        chart_free(chart);
        return;
    }
    page_add_chart(page, chart);
    for (size_t i = 0; i < count; i++)
        page_add_topic(
            page, (PageTopic){column_text(&rows[i], "target"), column_text(rows, "case_name"), kind->metric});
}

static void add_charts(Report *report, const SqlRow *run, const char *view, const RequestChart *kinds,
                       size_t kind_count) {
    SqlRows rows = report_view_rows(report, "results", run, view);
    for (size_t first = 0, count; first < rows.count; first += count) {
        const SqlRow *own = &rows.items[first];
        Result results[MOST_TARGETS] = {0};
        for (count = 0; count < MIN(rows.count - first, MOST_TARGETS) &&
                        text_equal(column_text(&own[count], "case_name"), column_text(own, "case_name"));
             count++)
            if (!report->failed)
                report->failed = !stored_result_read(
                    report->store, column_text(run, "id"), column_count(&own[count], "case_no"),
                    column_count(&own[count], "target_no"), &results[count], report->err);
        for (size_t i = 0; i < kind_count; i++)
            add_chart(report->page, &kinds[i], own, results, count);
        for (size_t i = 0; i < count; i++)
            stored_result_release(&results[i]);
    }
    sql_rows_release(&rows);
}

void add_turn_charts(Report *report, const SqlRow *run, const char *view) {
    static const RequestChart TURNS = {METRIC_TTFT_MS, "First token", "", add_turns, LAYER_CURVE};
    add_charts(report, run, view, &TURNS, 1);
}

void add_age_charts(Report *report, const SqlRow *run, const char *view) {
    static const RequestChart KINDS[] = {
        {METRIC_E2E_MS, "Each request's time", "requests since the start", add_times, LAYER_LINE},
        {METRIC_RSS_MB, "Private memory", "requests since the start", add_memory, LAYER_LINE}};
    add_charts(report, run, view, KINDS, COUNT_OF(KINDS));
}
