/* The history's open regressions, its other changes, and its table of series. */
#include "reports/history/history.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/render/wording.h"

/* MOST_SERIES_EACH is how many series are listed under one regression. */
enum { SPARKLINE_BARS = 20, MOST_REGRESSIONS = 100, MOST_SERIES_EACH = 8, MOST_OTHERS = 500 };
/* A sparkline's height stands for at least this fraction of its level, so that noise looks flat. */
#define LEAST_SPAN 0.15

typedef struct {
    const Series *series;
    const ChangePoint *change_point;
    size_t place;
    double size; /* what the list is sorted by: an open regression's slowdown, or else the place */
} ListedChange;

static bool is_open(const ChangePoint *change_point) {
    return change_point_is_the_codes(change_point) && change_point->status == CHANGE_OPEN;
}

static int by_size(const void *a, const void *b) {
    const ListedChange *first = a, *second = b;
    if (first->size != second->size)
        return first->size < second->size ? 1 : -1;
    return (first->series > second->series) - (first->series < second->series);
}

/* The open regressions, worst first; or the other changes, newest first. */
static ListedChange *list_changes(const History *history, bool open, size_t *count) {
    ListedChange *entries = NULL;
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (const ChangePoint *change_point = series->change_points;
             change_point < series->change_points + series->change_point_count; change_point++) {
            size_t place = history_source(history, series, change_point->index)->place;
            if (is_open(change_point) == open)
                *PUSH(entries, *count) = (ListedChange){
                    series, change_point, place,
                    open ? fabs(change_point_slowdown(series, change_point).pct) : (double)place};
        }
    if (entries)
        qsort(entries, *count, sizeof *entries, by_size);
    return entries;
}

size_t history_open_regressions(const History *history) {
    size_t count = 0;
    free(list_changes(history, true, &count));
    return count;
}

static const char *regression_word(Metric metric) {
    if (metric == METRIC_COUNT)
        return "different";
    bool is_time = METRICS[metric].direction && !METRICS[metric].spends && metric != METRIC_GPU_UTIL_PCT &&
                   !(OUTPUT_METRICS & METRIC_BIT(metric));
    return is_time ? "slower" : "worse";
}

static char *headline(const History *history, const ListedChange *entry) {
    const Series *series = entry->series;
    const ChangePoint *change_point = entry->change_point;
    const RunSource *at = history_source(history, series, change_point->index),
                    *good = history_source(history, series, change_point_last_good(change_point)),
                    *bad = history_source(history, series, change_point->latest);
    const Version *version = history_version(history, at);
    char *from = point_name(history, good), *to = point_name(history, bad), *name = point_name(history, at);
    Buf text = {0};
    buf_printf(&text, isfinite(entry->size) ? "%.1f%%" : "Far", entry->size);
    buf_printf(&text, " %s ", regression_word(series->metric));
    if (change_point->cause == CAUSE_DRIFT)
        buf_printf(&text, "by slow drift since %s", from);
    else if (version && bad->place > good->place + 1)
        buf_printf(&text, "since one of the %zu in %s..%s", bad->place - good->place, from, to);
    else
        buf_printf(&text, "since %s%s%.200s", name, version && version->subject ? ": " : "",
                   version && version->subject ? version->subject : "");
    if (change_point->cause != CAUSE_DRIFT && *history_date(history, at))
        buf_printf(&text, " (%.10s)", history_date(history, at));
    free(name);
    free(to);
    free(from);
    return buf_take(&text);
}

/* One commit usually shows in several series. This lists all the changes that have the place and cause of
 * `worst` under one headline, and sets their `change_point` to NULL so that they are not listed again. */
static void add_regression(Page *page, const History *history, ListedChange *worst, const ListedChange *end) {
    Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(lines, headline(history, worst));
    const ListedChange own = *worst;
    page_link(page, own.change_point->cause == CAUSE_COMMIT
                        ? version_url(history,
                                      history_source(history, own.series, own.change_point->index)->version)
                        : NULL);
    size_t count = 0;
    for (ListedChange *entry = worst; entry < end; entry++) {
        if (!entry->change_point || entry->place != own.place ||
            entry->change_point->cause != own.change_point->cause)
            continue;
        char *title = series_title(history, entry->series),
             *text = change_point_text(history, entry->series, entry->change_point);
        if (count++ < MOST_SERIES_EACH)
            strings_adopt(lines, xprintf("%s: %s", title, text));
        entry->change_point = NULL;
        free(text);
        free(title);
    }
    if (count > MOST_SERIES_EACH)
        strings_adopt(lines, xprintf("and %zu more series", count - MOST_SERIES_EACH));
    char *command = change_point_bisect_command(history, own.series, own.change_point);
    if (command)
        strings_adopt(page_add_block(page, BLOCK_CODE, 0, 0), command);
}

void section_regressions(Page *page, const History *history) {
    size_t count = 0, shown = 0, left = 0;
    ListedChange *entries = list_changes(history, true, &count);
    strings_add(page_add_block(page, BLOCK_HEADING, 0, 0),
                count ? "Open regressions" : "No open regressions");
    for (size_t i = 0; i < count; i++) {
        if (!entries[i].change_point)
            continue;
        if (shown++ < MOST_REGRESSIONS)
            add_regression(page, history, &entries[i], entries + count);
        else
            left++;
    }
    if (left)
        strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0),
                      xprintf("%zu smaller ones are left out; narrow the period or the series.", left));
    free(entries);
}

void section_other_changes(Page *page, const History *history) {
    size_t count = 0;
    ListedChange *entries = list_changes(history, false, &count);
    if (!count)
        return;
    strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "Other changes");
    Strings *cells = page_add_table(page, (const char *const[]){"at", "series", "change", NULL}, 3);
    for (const ListedChange *entry = entries; entry < entries + MIN(count, MOST_OTHERS); entry++) {
        bool drift = entry->change_point->cause == CAUSE_DRIFT;
        const RunSource *source = history_source(
            history, entry->series, drift ? entry->change_point->earliest : entry->change_point->index);
        char *name = point_name(history, source);
        strings_adopt(cells, xprintf("%s%s", drift ? "drift since " : "", name));
        page_link(page, change_point_is_the_codes(entry->change_point) ? version_url(history, source->version)
                                                                       : NULL);
        strings_adopt(cells, series_title(history, entry->series));
        strings_adopt(cells, change_point_text(history, entry->series, entry->change_point));
        free(name);
    }
    if (count > MOST_OTHERS)
        strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0),
                      xprintf("%zu older ones are left out.", count - MOST_OTHERS));
    free(entries);
}

static char *sparkline(const Series *series) {
    static const char *const BARS[] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                       "\u2585", "\u2586", "\u2587", "\u2588"};
    size_t points = series->end - series->first, count = MIN(points, SPARKLINE_BARS);
    double levels[SPARKLINE_BARS], low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        size_t from = i * points / count, end = (i + 1) * points / count;
        /* A bar for only one or two points takes in their neighbours, so that a lone outlier does not set the
         * scale. */
        if (points > 5 && end - from < 3) {
            from = from ? from - 1 : 0;
            end = MIN(end + 1, points);
        }
        levels[i] = series_median(series, series->first + from, series->first + end).value;
        low = fmin(low, levels[i]);
        high = fmax(high, levels[i]);
    }
    double span = fmax(high - low, LEAST_SPAN * fabs(high));
    Buf text = {0};
    for (size_t i = 0; i < count; i++) {
        double from_middle = (levels[i] - low / 2 - high / 2) / span;
        buf_puts(&text, BARS[isfinite(from_middle) ? (size_t)fmin(fmax(4 + 8 * from_middle, 0), 7) : 4]);
    }
    return buf_take(&text);
}

void section_series(Page *page, const History *history) {
    Strings *cells =
        page_add_table(page, (const char *const[]){"series", "trend", "points", "latest", NULL}, 2);
    for (const Series *series = history->series; series < history->series + history->series_count; series++) {
        strings_adopt(cells, series_title(history, series));
        strings_adopt(cells, sparkline(series));
        strings_adopt(cells, xprintf("%zu", series->end - series->first));
        strings_adopt(cells, number_text(series_latest(series)));
    }
    if (history->left_out)
        strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0),
                      xprintf("%zu figures are left out: they are of uncommitted changes, or of commits that "
                              "are not on this branch.",
                              history->left_out));
}

/* The regressions come last, since a terminal leaves the end of the output on the screen. */
void report_history(const ReportFormat *format, const History *history, Buf *out) {
    if (!format->lay_out) {
        report_history_json(history, out);
        return;
    }
    Page page = {0};
    section_series(&page, history);
    section_other_changes(&page, history);
    section_regressions(&page, history);
    page_emit(&page, format, out);
}
