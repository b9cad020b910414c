/* The history, for `history` and `report`. Returned texts are the caller's to free. */
#pragma once

#include "reports/render/page.h"
#include "results/record/history.h"
#include "results/store/store.h"

void report_history(const ReportFormat *format, const History *history, Buf *out);
size_t history_open_regressions(const History *history);
/* The whole report, with its charts not drawn yet. It has the latest `limit` comparisons and bisections. */
bool overview_page(Page *page, Store *store, const History *history, size_t limit, Error *err);

/* For the files of those two. */
void report_history_json(const History *history, Buf *out);
void section_regressions(Page *page, const History *history);
void section_other_changes(Page *page, const History *history);
void section_series(Page *page, const History *history);
void section_trends(Page *page, const History *history);
void section_versions(Page *page, const History *history);
bool section_runs(Page *page, Store *store, const History *history, size_t limit, Error *err);
bool section_curves(Page *page, Store *store, const History *history, Error *err);
bool section_gpu_timelines(Page *page, Store *store, const History *history, Error *err);

const char *series_metric_name(const Series *series);
/* With its model and machine where they tell it from another. */
char *series_title(const History *history, const Series *series);
/* A tag, a short id, a version, a time or a row. */
char *point_name(const History *history, const RunSource *source);
/* NULL unless it is a commit with a web page. */
char *version_url(const History *history, const char *id);
/* One line: what changed, by how much, and what stands against it. */
char *change_point_text(const History *history, const Series *series, const ChangePoint *change_point);
/* NULL where there are no commits to search. */
char *change_point_bisect_command(const History *history, const Series *series,
                                  const ChangePoint *change_point);
/* What the machine, driver or model was at this point. */
const char *change_point_setting(const History *history, const Series *series,
                                 const ChangePoint *change_point, size_t index);
/* The median of the points from `first` to `end`, and of their bounds. */
SeriesPoint series_middle(const Series *series, size_t first, size_t end);
