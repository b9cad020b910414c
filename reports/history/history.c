/* The output of `history`: its table of series, its other changes, and then its regressions. */
#include "reports/history/history.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/history/report.h"

enum { MOST_OTHERS = 500, MOST_UNFOLDED = 12 };

typedef struct {
    SeriesChange change;
    size_t place;
} PlacedChange;

static int newest_first(const void *a, const void *b) {
    const PlacedChange *first = a, *second = b;
    if (first->place != second->place)
        return first->place < second->place ? 1 : -1;
    return (first->change.series > second->change.series) - (first->change.series < second->change.series);
}

static PlacedChange *list_other_changes(const History *history, size_t *count) {
    PlacedChange *changes = NULL;
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (size_t i = 0; i < series->change_point_count; i++) {
            const ChangePoint *each = &series->change_points[i];
            if (!change_point_has_status(each, CHANGE_OPEN) &&
                !change_point_has_status(each, CHANGE_DOUBTFUL))
                *PUSH(changes, *count) =
                    (PlacedChange){{series, each}, history_place(history, series, each->index)};
        }
    if (changes)
        qsort(changes, *count, sizeof *changes, newest_first);
    return changes;
}

static void add_other_change(Report *report, Strings *cells, const Series *series,
                             const ChangePoint *change_point) {
    const History *history = report->history;
    strings_adopt(cells, series_title(history, series));
    page_add_topic(report->page, series_topic(series));
    strings_adopt(cells, change_point_place_text(history, series, change_point));
    page_link(report->page, change_point_url(history, series, change_point));
    strings_adopt(cells, change_point_status_text(history, series, change_point));
    page_add_change(report->page, change_point_change(series, change_point),
                    change_point_has_status(change_point, CHANGE_GAIN) ? TONE_GOOD : TONE_PLAIN, NAN);
}

void section_other_changes(Report *report) {
    size_t count = 0;
    PlacedChange *changes = list_other_changes(report->history, &count);
    if (!count)
        return;
    report_add_heading(report, "Other changes");
    bool is_folded = !report->is_brief && count > MOST_UNFOLDED;
    if (is_folded)
        page_open_group(report->page, GROUP_FOLD, xprintf("%zu changes that need nothing done", count));
    Strings *cells = page_add_table(
        report->page, (const char *const[]){"series", "when", "status", "change", "values", "likely", NULL},
        4);
    for (size_t i = 0; i < MIN(count, MOST_OTHERS); i++)
        add_other_change(report, cells, changes[i].change.series, changes[i].change.change_point);
    if (count > MOST_OTHERS)
        report_add_line(report, xprintf("%zu older ones are left out.", count - MOST_OTHERS));
    if (is_folded)
        page_close_group(report->page);
    free(changes);
}

void add_left_out_note(Report *report) {
    if (report->history->left_out)
        report_add_line(report,
                        xprintf("%zu figures are left out: they are of uncommitted changes, or of commits "
                                "that are not on this branch.",
                                report->history->left_out));
}

static void add_series_table(Report *report) {
    const History *history = report->history;
    Strings *cells =
        page_add_table(report->page, (const char *const[]){"series", "trend", "points", "latest", NULL}, 2);
    for (const Series *series = history->series; series < history->series + history->series_count; series++) {
        strings_adopt(cells, series_title(history, series));
        page_add_sparkline(report->page, series, TONE_PLAIN);
        strings_adopt(cells, xprintf("%zu", series->end - series->first));
        strings_adopt(cells, value_text(series->metric, series_latest(series)));
    }
    add_left_out_note(report);
}

/* The regressions come last, since a terminal leaves the end of the output on the screen. */
bool report_history(const ReportFormat *format, const History *history, Store *store, Buf *out, Error *err) {
    if (!format->lay_out) {
        report_history_json(history, out);
        return true;
    }
    Page page = {0};
    Report report = {.page = &page, .history = history, .store = store, .is_brief = true, .err = err};
    regressions_find(&report);
    add_series_table(&report);
    section_other_changes(&report);
    section_regressions(&report, CHANGE_DOUBTFUL);
    section_regressions(&report, CHANGE_OPEN);
    if (!regressions_count(&report.regressions, CHANGE_OPEN))
        report_add_heading(&report, "No open regressions");
    page_emit(&page, format, out);
    return report_finish(&report);
}
