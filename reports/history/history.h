/* Presents the history of speed: as the output of `history`, and as the pages of `report` and of
 * `compare --html`. The caller frees every `char *` that is returned. */
#pragma once

#include "reports/render/change.h"
#include "reports/render/page.h"
#include "reports/run/run_report.h"
#include "results/record/history.h"
#include "results/store/series.h"

/* `store` gives what bisections and comparisons found about the regressions. It is NULL for a CSV file. */
bool report_history(const ReportFormat *format, const History *history, Store *store, Buf *out, Error *err);
size_t history_open_regressions(const History *history);
/* Fills an empty page with the whole report, with the latest `limit` comparisons, bisections and the like.
 * The history has passed the filter, whose targets and cases now choose the rest. The page has only its title
 * if nothing passes. */
bool report_page(Page *page, Store *store, const History *history, const SeriesFilter *filter, size_t limit,
                 Error *err);
/* Fills an empty page with one comparison, which is in the store. */
bool comparison_page(Page *page, Store *store, const RunReport *ended, Error *err);

/* The rest is for the files of this folder. */
void report_history_json(const History *history, Buf *out);

const char *series_metric_name(const Series *series);
/* The target, with the model and the machine where those tell the series from another. */
char *series_target_text(const History *history, const Series *series);
/* The case, with whatever tells it from another of the same name, such as the file that it replays. */
char *series_case_text(const History *history, const Series *series);
/* Those two, and the metric. */
char *series_title(const History *history, const Series *series);
PageTopic series_topic(const Series *series);
/* The best short name that a point has: a tag, a commit, a version, a run, or a row of a file. */
char *point_name(const History *history, const RunSource *source);
/* The same for the id of a version. */
char *version_name(const History *history, const char *id);
/* The address of a commit's web page, or NULL. version_url gives one only for a commit of the branch. */
char *commit_url(const History *history, const char *id);
char *version_url(const History *history, const char *id);
/* The address of a web page with the commits after `good` up to `bad`, or NULL. */
char *range_url(const History *history, const char *good, const char *bad);

/* Whether the change has that status, and is not put down to the machine or the like. */
static inline bool change_point_has_status(const ChangePoint *change_point, ChangeStatus status) {
    return change_point_is_the_codes(change_point) && change_point->status == status;
}

/* The versions between which a change lies: the last that is known to be before it, and the first that is
 * known to be after. */
typedef struct {
    const RunSource *good, *bad;
    size_t versions; /* after `good` and up to `bad`; 0 if the points have no order of versions */
    bool is_counted; /* `versions` includes any that were not measured */
} ChangeRange;

ChangeRange change_point_range(const History *history, const Series *series, const ChangePoint *change_point);
/* "at 1a2b3c4d5e", "between v1 and v2" or "drift since v1". */
char *change_point_place_text(const History *history, const Series *series, const ChangePoint *change_point);
/* The same with the commit's subject or the number of versions, and the date. */
char *change_point_step_text(const History *history, const Series *series, const ChangePoint *change_point);
/* The web page of that commit or range, or NULL. */
char *change_point_url(const History *history, const Series *series, const ChangePoint *change_point);
Change change_point_change(const Series *series, const ChangePoint *change_point);
/* Its status, with a mark's note; or the change of setup that it is put down to. */
char *change_point_status_text(const History *history, const Series *series, const ChangePoint *change_point);
/* The commands that would search a change's range, and that would compare its two ends. Each is NULL if there
 * are no versions to build. */
char *change_point_bisect_command(const History *history, const Series *series,
                                  const ChangePoint *change_point);
char *change_point_compare_command(const History *history, const Series *series,
                                   const ChangePoint *change_point);
/* For a change of machine, driver or model: which one the point at `index` had. */
const char *change_point_setting(const History *history, const Series *series,
                                 const ChangePoint *change_point, size_t index);
/* The index of the point that is nearest to the median, among those from `first` up to `end`. */
size_t series_median_point(const Series *series, size_t first, size_t end);
