/* What the parts of a report have in common. */
#include "reports/history/report.h"

#include <ctype.h>
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/charts/miniature.h"
#include "reports/render/wording.h"

SqlRows report_rows(Report *report, const char *name, ReportScope scope) {
    SqlRows rows = {0};
    if (report->store && !report->failed)
        report->failed = !report_query(report->store, name, scope, &rows, report->err);
    return rows;
}

SqlRows report_latest(Report *report, const char *name, const char *heading) {
    ReportScope scope = report->scope;
    /* One row more than the limit tells whether any are left out. */
    scope.limit = report->limit + 1;
    SqlRows rows = report_rows(report, name, scope);
    if (rows.count)
        report_add_heading(report, heading);
    if (rows.count > report->limit)
        report_add_line(report, xprintf("These are the latest %zu; --limit shows more.", report->limit));
    return rows;
}

ReportScope report_scope_of_run(const Report *report, const char *run_id) {
    return (ReportScope){.targets = report->scope.targets, .cases = report->scope.cases, .run_id = run_id};
}

void report_note_run(Report *report, const char *run_id) {
    if (!strings_contain(&report->shown_runs, run_id))
        strings_add(&report->shown_runs, run_id);
}

void report_add_heading(Report *report, const char *heading) {
    strings_add(page_add_block(report->page, BLOCK_HEADING, 0, 0), heading);
}

void report_add_line(Report *report, char *line) {
    strings_adopt(page_add_block(report->page, BLOCK_LINES, 0, 0), line);
}

void report_name_run(Report *report, const SqlRow *run) {
    report_note_run(report, column_text(run, "id"));
    strings_adopt(&report->page->blocks[report->page->block_count - 1].cells,
                  xprintf("From '%s' on %.10s, run %.8s", column_text(run, "command"),
                          column_text(run, "started"), column_text(run, "id")));
}

bool report_finish(Report *report) {
    regressions_release(&report->regressions);
    strings_release(&report->shown_runs);
    return !report->failed;
}

/* An interval without an upper end is stored with NULL there. */
Slowdown stored_slowdown(const SqlRow *row) {
    double low = column_number(row, "low");
    return (Slowdown){column_number(row, "slowdown_pct"), low,
                      column_number_or(row, "high", isnan(low) ? NAN : INFINITY)};
}

Metric stored_metric(const SqlRow *row) {
    return metric_named(column_text(row, "metric"));
}

Verdict stored_verdict(const SqlRow *row, const char *column) {
    for (Verdict verdict = VERDICT_SAME; verdict <= VERDICT_BROKEN; verdict++)
        if (text_equal(column_text(row, column), verdict_name(verdict)))
            return verdict;
    return VERDICT_UNSURE;
}

Tone verdict_tone(Verdict verdict) {
    if (verdict_is_regression(verdict))
        return TONE_BAD;
    return verdict == VERDICT_UNSURE ? TONE_DOUBT : TONE_GOOD;
}

void page_add_change(Page *page, Change change, Tone tone, double widest_pct) {
    Strings *cells = &page->blocks[page->block_count - 1].cells;
    strings_adopt(cells, change_size_text(change));
    *page_mark_cell(page) = (CellMarkup){
        .tone = tone, .drawing = isnan(widest_pct) ? NULL : miniature_interval(change.slowdown, widest_pct)};
    strings_adopt(cells, change_values_text(change));
    strings_adopt(cells, change_interval_text(change));
}

char *capitalised(char *text) {
    *text = (char)toupper((unsigned char)*text);
    return text;
}

char *change_headline(Change change, const char *case_name) {
    char *clause = change_short_clause(change, case_name), *values = change_values_text(change);
    bool starts_with_case = *case_name && text_after(clause, case_name);
    char *text = text_equal(values, "-") ? xstrdup(clause) : xprintf("%s (%s)", clause, values);
    free(values);
    free(clause);
    return starts_with_case ? text : capitalised(text);
}

char *estimate_text(Metric metric, double value, double low, double high) {
    char *text = value_text(metric, value);
    if (!isfinite(low + high) || low >= high)
        return text;
    char *from = number_text(low), *to = number_text(high), *whole = xprintf("%s (%s to %s)", text, from, to);
    free(to);
    free(from);
    free(text);
    return whole;
}

char *unit_text(Metric metric) {
    const MetricInfo *info = &METRICS[metric];
    if (info->direction == NEITHER_IS_BETTER)
        return xstrdup(info->unit);
    return xprintf("%s, %s is better", info->unit, info->direction == HIGHER_IS_BETTER ? "higher" : "lower");
}
