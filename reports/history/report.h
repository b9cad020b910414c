/* A page that is being filled from a history and a store, and the functions that each add a part of it. */
#pragma once

#include "reports/history/history.h"
#include "reports/history/regression.h"
#include "results/gate/result.h"
#include "results/store/report_queries.h"

typedef struct Report {
    Page *page;
    const History *history;
    Store *store; /* NULL for a CSV file */
    ReportScope scope;
    size_t limit;
    bool is_brief; /* it is for a terminal, and gets no charts or profiles */
    Regressions regressions;
    Strings shown_runs; /* whose engines, models and machines the page's title names */
    /* The first failure to read the store. The rest of the page is then made from no rows. */
    bool failed;
    Error *err;
} Report;

/* The rows of report_query, which the caller releases. */
SqlRows report_rows(Report *report, const char *name, ReportScope scope);
/* The rows for a section that lists the latest of something, of which the first `limit` are to be shown. If
 * there are any, it adds the heading, and says whether some are left out. */
SqlRows report_latest(Report *report, const char *name, const char *heading);
/* The report's scope, narrowed to one run. */
ReportScope report_scope_of_run(const Report *report, const char *run_id);
void report_note_run(Report *report, const char *run_id);
void report_add_heading(Report *report, const char *heading);
/* Takes the line. */
void report_add_line(Report *report, char *line);
/* Adds a line to the last block that says which run a row is of, from its columns id, command and started. */
void report_name_run(Report *report, const SqlRow *run);
/* Releases all but the page. Returns whether nothing failed. */
bool report_finish(Report *report);

/* From the columns slowdown_pct, low and high. */
Slowdown stored_slowdown(const SqlRow *row);
/* From the column metric. METRIC_COUNT if this tokpace does not know it. */
Metric stored_metric(const SqlRow *row);
/* A run that has no verdict counts as unsure. */
Verdict stored_verdict(const SqlRow *row, const char *column);
Tone verdict_tone(Verdict verdict);
/* Adds three cells to the last table: the size, the values and the interval. `widest_pct` is the largest
 * slowdown of the table, or NaN if the size is to have no drawing. */
void page_add_change(Page *page, Change change, Tone tone, double widest_pct);
/* "Generation in tg64 is 5.2 times slower (127 → 24.6 tok/s)". */
char *change_headline(Change change, const char *case_name);
/* "24.6 tok/s (24.1 to 25.0)", or the value alone if it has no interval. */
char *estimate_text(Metric metric, double value, double low, double high);
/* "tok/s, higher is better", for an axis. */
char *unit_text(Metric metric);
/* Takes the text, and gives it back with a capital letter. */
char *capitalised(char *text);

void section_overview(Report *report);
/* Those of one status, which is CHANGE_OPEN or CHANGE_DOUBTFUL. */
void section_regressions(Report *report, ChangeStatus status);
void section_other_changes(Report *report);
void section_trends(Report *report);
void section_versions(Report *report);
void section_workload_views(Report *report);
void section_rankings(Report *report);
void section_capacities(Report *report);
void section_comparisons(Report *report);
void section_bisections(Report *report);
void section_gpu_timelines(Report *report);

/* Says how many figures the history leaves out, if it does. */
void add_left_out_note(Report *report);
/* Adds a cell that shows the series' shape to the last table. */
void page_add_sparkline(Page *page, const Series *series, Tone tone);
/* TONE_BAD if the series has an open regression, TONE_DOUBT if it has a doubtful one, and else TONE_PLAIN. */
Tone series_tone(const Series *series);
/* Whether the series is one of speed or memory, or has changed. The rest are guards that held. */
bool series_is_prominent(const Series *series);
/* The anchor of the series' chart, or NULL if it has none. */
char *series_anchor(const Report *report, const Series *series);
/* A chart of the points around a change, with the range in which it lies shaded. */
void add_step_chart(Report *report, const Series *series, const ChangePoint *change_point);

/* `run` is a row of report_comparisons.sql. `live` is its result if it has just ended, and otherwise NULL. */
void add_comparison_card(Report *report, const SqlRow *run, const GateResult *live);
/* Adds the causes that a run found to the last block, as facts. */
void add_cause_facts(Report *report, const char *run_id);
/* Adds a fold with a run's warnings and tips, if it has any. */
void add_warnings(Report *report, const char *run_id);
/* What surely grew in the report's cases of that run. Release it afterwards. */
PairedProfile read_profile(Report *report, const char *run_id);
/* Adds the fact that names what grew most, if anything surely did. */
void page_add_where(Page *page, const PairedProfile *profile);
/* Adds the profile's table, and the run's flame graphs. */
void add_profile(Report *report, const char *run_id, const PairedProfile *profile);

/* The rest is about one view of one run, whose row is of report_view_runs.sql. */
SqlRows report_view_rows(Report *report, const char *name, const SqlRow *run, const char *view);
/* Each adds charts, and nothing else. */
void add_turn_charts(Report *report, const SqlRow *run, const char *view);
void add_age_charts(Report *report, const SqlRow *run, const char *view);
void add_curve_charts(Report *report, const SqlRow *run, const char *view);
