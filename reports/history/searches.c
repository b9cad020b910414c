/* What the searches of `tune` and of `capacity` found. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/charts/miniature.h"
#include "reports/history/report.h"
#include "results/record/tuning.h"
#include "results/store/sql_functions.h"

enum { MOST_RACES = 3 };

static bool has_standing(const SqlRow *row, Standing standing) {
    return text_equal(column_text(row, "standing"), standing_name(standing));
}

static Tone standing_tone(const SqlRow *row) {
    if (has_standing(row, STANDING_BEST) || has_standing(row, STANDING_TIE))
        return TONE_GOOD;
    return has_standing(row, STANDING_SLOWER) ? TONE_PLAIN : TONE_BAD;
}

static void add_combination(Page *page, Strings *cells, const SqlRow *row, const Strings *cases,
                            double widest_pct) {
    Metric metric = stored_metric(row);
    Change change = change_of_slowdown(metric, stored_slowdown(row));
    strings_add(cells, column_text(row, "label"));
    for (size_t i = 0; i < cases->count; i++)
        page_add_topic(page, (PageTopic){column_text(row, "label"), cases->items[i], metric});
    page_add_badge(page, column_text(row, "standing"), standing_tone(row));
    strings_adopt(cells, has_standing(row, STANDING_BEST) ? xstrdup("") : change_size_text(change));
    page_mark_cell(page)->drawing = miniature_interval(change.slowdown, widest_pct);
    strings_adopt(cells, value_text(metric, column_number(row, "value")));
    strings_adopt(cells, change_interval_text(change));
    strings_add(cells, column_text(row, "rounds"));
}

/* Returns the first row of the next race. */
static const SqlRow *add_race(Report *report, const SqlRow *first, const SqlRow *end) {
    const SqlRow *next = first;
    double widest_pct = 0;
    for (; next < end && text_equal(column_text(next, "id"), column_text(first, "id")); next++)
        widest_pct = fmax(widest_pct, column_number(next, "slowdown_pct"));
    Strings cases = {0};
    strings_split(&cases, column_text(first, "cases"), LIST_SEPARATOR);
    char *names = strings_join(&cases, ", ");
    const char *metric = metric_plain_name(stored_metric(first));
    page_open_group(report->page, GROUP_CARD, xprintf("The ranking of settings for %s", names));
    report_name_run(report, first);
    Strings *cells = page_add_table(report->page,
                                    (const char *const[]){"settings", "standing", "beside the first", metric,
                                                          "behind the truly best", "rounds", NULL},
                                    3);
    for (const SqlRow *row = first; row < next; row++)
        add_combination(report->page, cells, row, &cases, widest_pct);
    page_close_group(report->page);
    free(names);
    strings_release(&cases);
    return next;
}

void section_rankings(Report *report) {
    ReportScope scope = report->scope;
    scope.limit = MOST_RACES;
    SqlRows rows = report_rows(report, "rankings", scope);
    if (rows.count)
        report_add_heading(report, "Tuning");
    for (const SqlRow *row = rows.items; row && row < rows.items + rows.count;)
        row = add_race(report, row, rows.items + rows.count);
    sql_rows_release(&rows);
}

static void add_search(Report *report, Strings *cells, const SqlRow *row) {
    report_note_run(report, column_text(row, "run_id"));
    strings_adopt(cells, xprintf("%s %s", column_text(row, "label"), column_text(row, "case_name")));
    page_add_topic(report->page, (PageTopic){column_text(row, "target"), column_text(row, "case_name"),
                                             METRIC_GOODPUT_RPS});
    strings_adopt(cells, xprintf("%.10s, %.8s", column_text(row, "started"), column_text(row, "run_id")));
    strings_adopt(cells,
                  xprintf("%g%% within %g ms, then %g ms a token", column_number(row, "attainment_pct"),
                          1000 * column_number(row, "goal_ttft_s"), 1000 * column_number(row, "goal_gap_s")));
    strings_add(cells, column_text(row, "ending"));
    strings_adopt(cells, value_text(METRIC_GOODPUT_RPS, column_number(row, "low")));
    strings_adopt(cells, value_text(METRIC_GOODPUT_RPS, column_number(row, "high")));
}

void section_capacities(Report *report) {
    static const char *const HEADINGS[] = {"search", "run", "goals", "ending", "met at", "not met at", NULL};
    SqlRows rows = report_latest(report, "capacities", "Capacity");
    size_t shown = MIN(rows.count, report->limit);
    Strings *cells = shown ? page_add_table(report->page, HEADINGS, 4) : NULL;
    for (size_t i = 0; i < shown; i++)
        add_search(report, cells, &rows.items[i]);
    sql_rows_release(&rows);
}
