/* Presents the history of speed: as the output of `history`, and as the page that `report` writes. The caller
 * frees every `char *` that is returned. */
#pragma once

#include "reports/render/page.h"
#include "results/record/history.h"
#include "results/store/store.h"

void report_history(const ReportFormat *format, const History *history, Buf *out);
size_t history_open_regressions(const History *history);
/* Adds the whole report to the page, with the latest `limit` comparisons and bisections. The charts are not
 * drawn yet. */
bool overview_page(Page *page, Store *store, const History *history, size_t limit, Error *err);

/* The rest is for the files of this folder. Each section_ function adds one part of the page. */
void report_history_json(const History *history, Buf *out);
void section_regressions(Page *page, const History *history);
void section_other_changes(Page *page, const History *history);
void section_series(Page *page, const History *history);
void section_trends(Page *page, const History *history);
void section_versions(Page *page, const History *history);
bool section_runs(Page *page, Store *store, const History *history, size_t limit, Error *err);
bool section_curves(Page *page, Store *store, const History *history, Error *err);
bool section_load_curves(Page *page, Store *store, const History *history, size_t limit, Error *err);
bool section_gpu_timelines(Page *page, Store *store, const History *history, Error *err);

const char *series_metric_name(const Series *series);
/* The target, case and metric, with the model and the machine where those tell the series from another. */
char *series_title(const History *history, const Series *series);
/* The best short name that a point has: a tag, a commit, a version, a run, or a row of a file. */
char *point_name(const History *history, const RunSource *source);
/* The address of a commit's web page, or NULL. */
char *version_url(const History *history, const char *id);
/* One line that says by how much the figure changed, and then the cause or the status if there is more to
 * say. */
char *change_point_text(const History *history, const Series *series, const ChangePoint *change_point);
/* The `tokpace bisect` command that would find the culprit, or NULL if there are no versions to search. */
char *change_point_bisect_command(const History *history, const Series *series,
                                  const ChangePoint *change_point);
/* For a change of machine, driver or model: which one the point at `index` had. */
const char *change_point_setting(const History *history, const Series *series,
                                 const ChangePoint *change_point, size_t index);
/* The medians of the values and of the intervals' ends, over the points from `first` up to `end`. */
SeriesPoint series_median(const Series *series, size_t first, size_t end);
