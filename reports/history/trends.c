/* The report's chart of each series, with a marker at each change. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/history/history.h"
#include "reports/render/wording.h"

/* These keep the page small, however long the history is. */
enum { MOST_CHARTS = 200, MOST_POINTS = 240, MOST_MARKERS = 12, TICKS = 4 };

/* In a long series, each drawn point is the median of a stretch of points. */
static void add_points(Chart *chart, const Series *series, size_t first) {
    size_t points = series->end - first, count = MIN(points, MOST_POINTS);
    for (size_t i = 0; i < count; i++) {
        size_t from = first + i * points / count, end = first + (i + 1) * points / count;
        SeriesPoint median = series_median(series, from, end);
        /* An interval from only a few pairs can be so wide that it would flatten the rest, so it
         * is clipped. */
        chart_add_point(chart, (double)(from + end - 1) / 2, median.value, fmax(median.low, median.value / 2),
                        fmin(median.high, 1.5 * median.value));
    }
}

static void add_markers(Page *page, Strings *caption, const History *history, const Series *series) {
    Chart *chart = page->blocks[page->block_count - 1].chart;
    size_t skipped = series->change_point_count - MIN(series->change_point_count, MOST_MARKERS);
    for (const ChangePoint *change_point = series->change_points + skipped;
         change_point < series->change_points + series->change_point_count; change_point++) {
        bool drift = change_point->cause == CAUSE_DRIFT, commit = change_point->cause == CAUSE_COMMIT;
        const RunSource *source =
            history_source(history, series, drift ? change_point->earliest : change_point->index);
        char *name = point_name(history, source), *text = change_point_text(history, series, change_point),
             *number = xprintf("%zu", chart->marker_count + 1),
             *url = commit ? version_url(history, source->version) : NULL;
        strings_adopt(caption, drift ? xprintf("Drift since %s: %s", name, text)
                                     : xprintf("%s. At %s: %s", number, name, text));
        if (!drift)
            *PUSH(chart->markers, chart->marker_count) =
                (ChartLabel){(double)change_point->index - 0.5, xstrdup(number), xstrdup(url), !commit};
        page_link(page, url);
        free(number);
        free(text);
        free(name);
    }
    if (skipped)
        strings_adopt(caption, xprintf("%zu earlier changes have no marker.", skipped));
}

static const char *direction_hint(Direction direction) {
    if (direction == NEITHER_IS_BETTER)
        return "";
    return direction == HIGHER_IS_BETTER ? ", higher is better" : ", lower is better";
}

static void add_trend(Page *page, const History *history, const Series *series) {
    /* The chart starts one point before the period, so that a change at the period's start shows. */
    size_t first = MAX(series->first, 1) - 1, points = series->end - first;
    const MetricInfo *metric = &METRICS[series->metric];
    char *unit = xprintf("%s%s", metric->unit, direction_hint(metric->direction));
    char *dates = xprintf("%.10s to %.10s", history_date(history, history_source(history, series, first)),
                          history_date(history, history_source(history, series, series->end - 1)));
    Chart *chart = chart_new(series_title(history, series), dates, unit);
    free(dates);
    chart_add_layer(chart, LAYER_BAND, NULL);
    add_points(chart, series, first);
    chart_add_layer(chart, LAYER_LINE, NULL);
    add_points(chart, series, first);
    for (size_t tick = 0; tick < TICKS; tick++) {
        size_t index = first + tick * (points - 1) / (TICKS - 1);
        char *name = point_name(history, history_source(history, series, index));
        chart_add_tick(chart, (double)index, name);
        free(name);
    }
    add_markers(page, page_add_chart(page, chart), history, series);
    free(unit);
}

/* Charts the series that have changes, or else those that have none, until `*charted` reaches the limit. */
static void add_trends(Page *page, const History *history, bool changed, size_t *charted) {
    for (size_t i = 0; i < history->series_count && *charted < MOST_CHARTS; i++) {
        const Series *series = &history->series[i];
        if ((series->change_point_count > 0) != changed || series->end <= 1)
            continue;
        add_trend(page, history, series);
        ++*charted;
    }
}

void section_trends(Page *page, const History *history) {
    strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "Trends");
    strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                "A band is a point's 95% interval. A solid line shows a change with a commit, and a dashed "
                "one a change of machine, driver or model.");
    size_t charted = 0;
    add_trends(page, history, true, &charted);
    add_trends(page, history, false, &charted);
    section_series(page, history);
}
