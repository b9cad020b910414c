/* A chart of each series, and the table of targets against versions. */
#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "reports/history.h"
#include "reports/sections.h"

/* These bound the page's size, whatever the history's. */
enum { MOST_CHARTS = 200, MOST_POINTS = 240, MOST_MARKS = 12, TICKS = 4, MOST_VERSIONS = 6 };

/* It starts a point early, so that a change at the period's start shows. */
static void add_points(Chart *chart, const Series *series, size_t first) {
    size_t points = series->end - first, count = MIN(points, MOST_POINTS);
    for (size_t i = 0; i < count; i++) {
        size_t from = first + i * points / count, end = first + (i + 1) * points / count;
        Datum middle = series_middle(series, from, end);
        /* A few pairs can give an interval that would flatten the rest. */
        chart_add_point(chart, (double)(from + end - 1) / 2, middle.value, fmax(middle.low, middle.value / 2),
                        fmin(middle.high, 1.5 * middle.value));
    }
}

static void add_marks(Page *page, Strings *caption, const History *history, const Series *series) {
    Chart *chart = page->blocks[page->block_count - 1].chart;
    size_t skipped = series->shift_count - MIN(series->shift_count, MOST_MARKS);
    for (const Shift *shift = series->shifts + skipped; shift < series->shifts + series->shift_count;
         shift++) {
        bool drift = shift->cause == CAUSE_DRIFT, commit = shift->cause == CAUSE_COMMIT;
        const Source *source = history_source(history, series, drift ? shift->earliest : shift->index);
        char *name = point_name(history, source), *text = shift_text(history, series, shift),
             *number = xprintf("%zu", chart->mark_count + 1),
             *url = commit ? version_url(history, source->version) : NULL;
        strings_adopt(caption, drift ? xprintf("Drift since %s: %s", name, text)
                                     : xprintf("%s. At %s: %s", number, name, text));
        if (!drift)
            *PUSH(chart->marks, chart->mark_count) =
                (ChartLabel){(double)shift->index - 0.5, xstrdup(number), xstrdup(url), !commit};
        page_link(page, url);
        free(number);
        free(text);
        free(name);
    }
    if (skipped)
        strings_adopt(caption, xprintf("%zu earlier changes are not marked.", skipped));
}

static void add_trend(Page *page, const History *history, const Series *series) {
    size_t first = MAX(series->first, 1) - 1, points = series->end - first;
    const MetricInfo *metric = &METRICS[series->metric];
    char *unit = xprintf("%s%s", metric->unit,
                         !metric->direction                      ? ""
                         : metric->direction == HIGHER_IS_BETTER ? ", higher is better"
                                                                 : ", lower is better");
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
    add_marks(page, page_add_chart(page, chart), history, series);
    free(unit);
}

void section_trends(Page *page, const History *history) {
    strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "Trends");
    strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                "A band is a point's 95% interval. A solid line marks a change with a commit, and a dashed "
                "one a change of machine, driver or model.");
    size_t charts = 0;
    for (int changed = 1; changed >= 0; changed--)
        for (const Series *series = history->series; series < history->series + history->series_count;
             series++)
            if ((series->shift_count > 0) == changed && series->end > 1 && charts++ < MOST_CHARTS)
                add_trend(page, history, series);
    section_series(page, history);
}

/* What a column is of. Points that are ordered by time share one if they have one version. */
static const char *version_of(const Source *source) {
    return source->version          ? source->version
           : source->engine_version ? source->engine_version
                                    : "unversioned";
}

static bool shares_table(const History *history, const Series *a, const Series *b) {
    return a->case_name == b->case_name && a->metric == b->metric &&
           history_source(history, a, a->end - 1)->model == history_source(history, b, b->end - 1)->model;
}

/* The newest source of a version that is not chosen yet, in any series of the table. */
static const Source *newest_other(const History *history, const Series *first, const Source **chosen,
                                  size_t count, bool tagged) {
    const Source *newest = NULL;
    for (const Series *series = first; series < history->series + history->series_count; series++)
        for (size_t i = shares_table(history, first, series) ? series->end : 0;
             i-- > MAX(series->first, 1) - 1;) {
            const Source *source = history_source(history, series, i);
            const Version *version = history_version(history, source);
            bool fits = !tagged || (version && version->tag);
            for (size_t j = 0; fits && j < count; j++)
                fits = !text_equal(version_of(chosen[j]), version_of(source));
            newest = fits && (!newest || source->place > newest->place) ? source : newest;
            if (fits)
                break;
        }
    return newest;
}

static int by_place(const void *a, const void *b) {
    size_t first = (*(const Source *const *)a)->place, second = (*(const Source *const *)b)->place;
    return (first > second) - (first < second);
}

/* The newest version and the latest releases; with no release, the latest versions. */
static size_t choose_versions(const History *history, const Series *first,
                              const Source *chosen[MOST_VERSIONS]) {
    size_t count = 1;
    chosen[0] = newest_other(history, first, chosen, 0, false);
    bool releases = newest_other(history, first, chosen, 1, true) != NULL;
    while (count < MOST_VERSIONS && (chosen[count] = newest_other(history, first, chosen, count, releases)))
        count++;
    qsort(chosen, count, sizeof *chosen, by_place); /* NOLINT(bugprone-sizeof-expression) */
    return count;
}

static char *cell_of(const History *history, const Series *series, const char *version) {
    for (size_t i = series->end; i--;)
        if (text_equal(version_of(history_source(history, series, i)), version))
            return number_text(series->points[i].value);
    return xstrdup("-");
}

/* One figure alone is no table. The first table comes with the heading. */
static void add_version_table(Page *page, const History *history, const Series *first, size_t heading_at) {
    const Source *chosen[MOST_VERSIONS];
    size_t count = choose_versions(history, first, chosen);
    size_t rows = 0;
    for (const Series *series = first; series < history->series + history->series_count; series++)
        rows += shares_table(history, first, series);
    if (rows * count == 1)
        return;
    if (page->block_count == heading_at)
        strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "Back ends and versions");
    const char *model = history_source(history, first, first->end - 1)->model;
    strings_adopt(page_add_block(page, BLOCK_TITLE, 0, 0),
                  xprintf("%s, %s%s%s", first->case_name, METRICS[first->metric].title, model ? ", on " : "",
                          model ? model : ""));
    Strings *cells = page_add_block(page, BLOCK_TABLE, count + 1, 1);
    strings_add(cells, "target");
    for (size_t i = 0; i < count; i++) {
        strings_adopt(cells, history_version(history, chosen[i]) ? point_name(history, chosen[i])
                                                                 : xprintf("%.16s", version_of(chosen[i])));
        page_link(page, version_url(history, chosen[i]->version));
    }
    for (const Series *series = first; series < history->series + history->series_count; series++) {
        if (!shares_table(history, first, series))
            continue;
        const Source *latest = history_source(history, series, series->end - 1);
        bool elsewhere = latest->machine &&
                         latest->machine_key != history_source(history, first, first->end - 1)->machine_key;
        strings_adopt(cells, xprintf("%s%s%s%s", series->target, elsewhere ? ", on " : "",
                                     elsewhere ? latest->machine : "",
                                     latest->imported ? " (imported)"
                                     : series->origin ? " (tracked)"
                                                      : ""));
        for (size_t i = 0; i < count; i++)
            strings_adopt(cells, cell_of(history, series, version_of(chosen[i])));
    }
}

/* Of the rates, or of whatever there is if the filter leaves none. */
void section_versions(Page *page, const History *history) {
    const MetricSet rates =
        METRIC_BIT(METRIC_PROMPT_TPS) | METRIC_BIT(METRIC_GEN_TPS) | METRIC_BIT(METRIC_TOTAL_TPS);
    const Series *end = history->series + history->series_count;
    MetricSet present = 0;
    for (const Series *series = history->series; series < end; series++)
        present |= METRIC_BIT(series->metric);
    size_t heading_at = page->block_count;
    for (const Series *series = history->series; series < end; series++) {
        const Series *first = history->series;
        while (!shares_table(history, first, series))
            first++;
        if (first == series && (!(present & rates) || (rates & METRIC_BIT(series->metric))))
            add_version_table(page, history, series, heading_at);
    }
}
