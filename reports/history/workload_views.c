/* The report's views of single runs: a card for each, with its charts and a table of their figures. */
#include "common/util/alloc.h"
#include "reports/history/report.h"

/* Of each view, the latest runs with different targets or cases are shown. Some of those that are tried may
 * turn out to have nothing to draw. */
enum { MOST_RUNS = 3, MOST_RUNS_TRIED = 12 };

static const struct {
    const char *name; /* in report_view_runs.sql */
    const char *title;
    void (*add_charts)(Report *report, const SqlRow *run, const char *view);
    bool has_table;
} VIEWS[] = {
    {"turns", "First token by turn", add_turn_charts, true},
    {"age", "Time and memory with age", add_age_charts, false},
    {"depth", "Speed with depth", add_curve_charts, true},
    {"throughput", "Throughput against latency", add_curve_charts, true},
    {"concurrency", "Throughput with more requests at once", add_curve_charts, true},
    {"rate", "Throughput with more requests a second", add_curve_charts, true},
    {"threads", "Speed with more threads", add_curve_charts, true},
};

/* Lists what the tips of the charts from `first` on say, for a reader who has no pointer or no pictures. */
static void add_figures(Page *page, size_t first) {
    size_t end = page->block_count;
    page_open_group(page, GROUP_FOLD, xstrdup("The figures"));
    Strings *cells = page_add_table(page, (const char *const[]){"chart", "curve", "at", "figure", NULL}, 3);
    for (size_t block = first; block < end; block++) {
        const Chart *chart = page->blocks[block].chart;
        for (const Layer *layer = chart->layers; layer < chart->layers + chart->layer_count; layer++)
            for (size_t i = 0; i < layer->count; i++) {
                strings_add(cells, chart->title);
                strings_add(cells, layer->title);
                strings_add(cells, layer->points[i].tip.label);
                strings_add(cells, layer->points[i].tip.value);
            }
    }
    page_close_group(page);
}

/* Returns whether the run had anything to show. */
static bool add_view(Report *report, size_t view, const SqlRow *run, bool is_first) {
    Page *page = report->page, charts = {0};
    report->page = &charts;
    VIEWS[view].add_charts(report, run, VIEWS[view].name);
    report->page = page;
    if (!charts.block_count)
        return false;
    if (is_first)
        report_add_heading(report, "Workloads");
    page_open_group(page, GROUP_CARD, xstrdup(VIEWS[view].title));
    report_name_run(report, run);
    size_t first = page->block_count;
    for (size_t i = 0; i < charts.block_count; i++)
        *PUSH(page->blocks, page->block_count) = charts.blocks[i];
    free(charts.blocks);
    if (VIEWS[view].has_table)
        add_figures(page, first);
    page_close_group(page);
    return true;
}

void section_workload_views(Report *report) {
    size_t blocks_before = report->page->block_count;
    for (size_t view = 0; view < COUNT_OF(VIEWS); view++) {
        ReportScope scope = report->scope;
        scope.view = VIEWS[view].name;
        scope.limit = MOST_RUNS_TRIED;
        SqlRows runs = report_rows(report, "view_runs", scope);
        for (size_t i = 0, shown = 0; i < runs.count && shown < MOST_RUNS; i++)
            shown += add_view(report, view, &runs.items[i], report->page->block_count == blocks_before);
        sql_rows_release(&runs);
    }
}

SqlRows report_view_rows(Report *report, const char *name, const SqlRow *run, const char *view) {
    return report_rows(report, name,
                       (ReportScope){.targets = report->scope.targets,
                                     .cases = column_text(run, "cases"),
                                     .run_id = column_text(run, "id"),
                                     .view = view});
}
