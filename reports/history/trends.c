/* The report's charts of the series: each over the whole period, and a regression's around its step. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/history/report.h"
#include "reports/render/wording.h"

/* These keep the page small, however long the history is. */
enum { MOST_CHARTS = 200, MOST_POINTS = 500, MOST_POINTS_IN_ALL = 24000, MOST_MARKERS = 12, TICKS = 7 };
/* A regression's chart has this many points on each side of its range. */
enum { POINTS_BESIDE = 40, LONGEST_SUBJECT = 120, LONGEST_TICK = 16 };

/* The points from `first` up to `end`, of which at most about `most` are drawn. */
typedef struct {
    const Series *series;
    size_t first, end, most;
} Window;

static bool is_beside_step(const Series *series, size_t index) {
    for (size_t i = 0; i < MIN(series->change_point_count, MOST_POINTS / 4); i++) {
        size_t step = series->change_points[series->change_point_count - 1 - i].index;
        if (index == step || index + 1 == step)
            return true;
    }
    return false;
}

/* In a long series, the median point of each stretch stands for it. The ends, and the points on both sides of
 * a step, always stand for themselves. Returns the indices, which the caller frees. */
static size_t *choose_points(Window window, size_t *count) {
    size_t stretch = divide_up(window.end - window.first, window.most), *chosen = NULL;
    for (size_t from = window.first, end; from < window.end; from = end) {
        bool is_alone = from == window.first || is_beside_step(window.series, from);
        end = from + 1;
        while (!is_alone && end < MIN(from + stretch, window.end - 1) && !is_beside_step(window.series, end))
            end++;
        *PUSH(chosen, *count) = series_median_point(window.series, from, end);
    }
    return chosen;
}

static PointTip tip_of(const History *history, const Series *series, size_t index, ChartPoint point) {
    const RunSource *source = history_source(history, series, index);
    const Version *version = history_version(history, source);
    const char *date = version && !version->date ? "" : history_date(history, source);
    char *name = point_name(history, source),
         *detail = xstrdup(version ? version->subject : source->engine_version);
    if (detail)
        shorten(detail, LONGEST_SUBJECT);
    PointTip tip = {xprintf("%s%s%.10s", name, *date ? ", " : "", date), detail,
                    estimate_text(series->metric, point.y, point.low, point.high)};
    free(name);
    return tip;
}

/* It has no interval unless both ends of that are known. */
static ChartPoint point_at(const Series *series, size_t index) {
    const SeriesPoint *point = &series->points[index];
    double figure = series_figure(series, index);
    bool has_interval = isfinite(point->low) && isfinite(point->high) && figure == point->value;
    return (ChartPoint){.x = (double)index,
                        .y = figure,
                        .low = has_interval ? point->low : figure,
                        .high = has_interval ? point->high : figure};
}

static void add_points(Chart *chart, const History *history, Window window) {
    size_t count = 0, *chosen = choose_points(window, &count);
    chart_add_layer(chart, LAYER_BAND, NULL);
    for (size_t i = 0; i < count; i++) {
        /* An interval from only a few pairs can be so wide that it would flatten the rest. */
        ChartPoint point = point_at(window.series, chosen[i]);
        point.low = fmax(point.low, point.y - fabs(point.y) / 2);
        point.high = fmin(point.high, point.y + fabs(point.y) / 2);
        chart_add_point(chart, point);
    }
    chart_add_layer(chart, LAYER_LINE, NULL);
    for (size_t i = 0; i < count; i++) {
        ChartPoint point = point_at(window.series, chosen[i]);
        chart_add_point(chart, (ChartPoint){point.x, point.y, NAN, NAN,
                                            tip_of(history, window.series, chosen[i], point)});
    }
    free(chosen);
}

static void add_ticks(Chart *chart, const History *history, Window window) {
    for (size_t tick = 0; tick < TICKS; tick++) {
        size_t index = window.first + tick * (window.end - window.first - 1) / (TICKS - 1);
        char *name = point_name(history, history_source(history, window.series, index));
        shorten(name, LONGEST_TICK);
        chart_add_tick(chart, (double)index, name);
        free(name);
    }
}

static char *span_text(const History *history, Window window) {
    const RunSource *first = history_source(history, window.series, window.first),
                    *last = history_source(history, window.series, window.end - 1);
    const Version *version = history_version(history, last);
    size_t points = window.end - window.first;
    Buf text = {0};
    buf_printf(&text, "%zu points", points);
    if (!version || version->date)
        buf_printf(&text, ", %.10s to %.10s", history_date(history, first), history_date(history, last));
    if (points > window.most)
        buf_printf(&text, "; the median of each %zu is drawn", divide_up(points, window.most));
    return buf_take(&text);
}

/* The chart has no layers yet. */
static Chart *new_chart(const History *history, Window window) {
    char *unit = unit_text(window.series->metric), *span = span_text(history, window);
    Chart *chart = chart_new(series_title(history, window.series), span, unit);
    chart->is_wide = true;
    add_ticks(chart, history, window);
    free(span);
    free(unit);
    return chart;
}

void add_step_chart(Report *report, const Series *series, const ChangePoint *change_point) {
    size_t good = change_point_last_good(change_point);
    Window window = {series, good - MIN(good, POINTS_BESIDE),
                     MIN(change_point->latest + POINTS_BESIDE, series->count), (size_t)3 * POINTS_BESIDE};
    Chart *chart = new_chart(report->history, window);
    chart_add_layer(chart, LAYER_SHADES,
                    change_point->cause == CAUSE_DRIFT ? "the drift" : "the step lies here");
    chart_add_point(chart, (ChartPoint){.low = (double)good, .high = (double)change_point->latest});
    add_points(chart, report->history, window);
    page_add_chart(report->page, chart);
}

static void add_change_line(Report *report, Strings *caption, const Series *series,
                            const ChangePoint *change_point, const char *number) {
    char *place = capitalised(change_point_place_text(report->history, series, change_point)),
         *size = change_phrase(change_point_change(series, change_point)),
         *status = change_point_status_text(report->history, series, change_point);
    strings_adopt(caption, xprintf("%s%s%s: %s; %s", number, *number ? ". " : "", place, size, status));
    free(status);
    free(size);
    free(place);
}

static void add_markers(Report *report, Strings *caption, Chart *chart, const Series *series) {
    size_t skipped = series->change_point_count - MIN(series->change_point_count, MOST_MARKERS);
    for (size_t i = skipped; i < series->change_point_count; i++) {
        const ChangePoint *change_point = &series->change_points[i];
        char *number = change_point->cause == CAUSE_DRIFT ? NULL : xprintf("%zu", chart->marker_count + 1);
        add_change_line(report, caption, series, change_point, number ? number : "");
        if (number)
            *PUSH(chart->markers, chart->marker_count) =
                (ChartLabel){(double)change_point->index - 0.5, number, change_point->cause != CAUSE_COMMIT};
    }
    if (skipped)
        strings_adopt(caption, xprintf("%zu earlier changes have no marker.", skipped));
}

static void add_trend(Report *report, const Series *series) {
    size_t charts = MIN(report->history->series_count, MOST_CHARTS);
    /* The chart starts one point before the period, so that a change at the period's start shows. */
    Window window = {series, MAX(series->first, 1) - 1, series->end,
                     MIN(MOST_POINTS, MOST_POINTS_IN_ALL / charts)};
    Chart *chart = new_chart(report->history, window);
    add_points(chart, report->history, window);
    Strings *caption = page_add_chart(report->page, chart);
    page_set_anchor(report->page, series_anchor(report, series));
    page_add_topic(report->page, series_topic(series));
    Tone tone = series_tone(series);
    if (tone != TONE_PLAIN)
        page_add_badge(report->page, tone == TONE_BAD ? "regressed" : "doubtful", tone);
    add_markers(report, caption, chart, series);
}

bool series_is_prominent(const Series *series) {
    const MetricSet usual = METRIC_BIT(METRIC_GEN_TPS) | METRIC_BIT(METRIC_TTFT_MS) |
                            METRIC_BIT(METRIC_E2E_MS) | METRIC_BIT(METRIC_TOTAL_TPS) |
                            METRIC_BIT(METRIC_TASK_MS) | METRIC_BIT(METRIC_RSS_MB) |
                            METRIC_BIT(METRIC_PROMPT_TPS) | METRIC_BIT(METRIC_INPUTS_PER_S) | GPU_METRICS;
    return (usual & METRIC_BIT(series->metric)) || series_tone(series) != TONE_PLAIN;
}

/* The series are charted in this order: those that need attention, those that changed, and the rest, with the
 * guards last. */
enum { RANK_REGRESSED, RANK_CHANGED, RANK_STEADY, RANK_GUARD, RANK_UNCHARTED };

static int rank_of(const Series *series) {
    if (series->end <= 1)
        return RANK_UNCHARTED;
    if (series_tone(series) != TONE_PLAIN)
        return RANK_REGRESSED;
    if (series->change_point_count)
        return RANK_CHANGED;
    return series_is_prominent(series) ? RANK_STEADY : RANK_GUARD;
}

char *series_anchor(const Report *report, const Series *series) {
    const History *history = report->history;
    int rank = rank_of(series);
    size_t before = 0;
    for (const Series *other = history->series; other < history->series + history->series_count; other++)
        before += rank_of(other) < rank || (rank_of(other) == rank && other < series);
    return rank != RANK_UNCHARTED && before < MOST_CHARTS ? xprintf("trend-%zu", before + 1) : NULL;
}

void section_trends(Report *report) {
    const History *history = report->history;
    size_t counts[RANK_UNCHARTED + 1] = {0}, charted = 0;
    for (size_t i = 0; i < history->series_count; i++)
        counts[rank_of(&history->series[i])]++;
    size_t chartable = history->series_count - counts[RANK_UNCHARTED];
    if (!chartable)
        return;
    report_add_heading(report, "Trends");
    report_add_line(report,
                    xstrdup("A band is a point's 95% interval. A line marks a step, and is dashed if the "
                            "machine, driver or model changed there."));
    bool is_folded = false;
    for (int rank = RANK_REGRESSED; rank < RANK_UNCHARTED && charted < MOST_CHARTS; rank++) {
        if (rank >= RANK_STEADY && counts[rank] && charted && !is_folded) {
            page_open_group(report->page, GROUP_FOLD,
                            xprintf("%zu more series, in which no change was found", chartable - charted));
            is_folded = true;
        }
        for (size_t i = 0; i < history->series_count; i++)
            if (rank_of(&history->series[i]) == rank && charted++ < MOST_CHARTS)
                add_trend(report, &history->series[i]);
    }
    if (is_folded)
        page_close_group(report->page);
    if (chartable > MOST_CHARTS)
        report_add_line(report,
                        xprintf("%zu more series have no chart; choose with --target, --case or --metric.",
                                chartable - MOST_CHARTS));
}
