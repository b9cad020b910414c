/* The tables of targets against versions. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/history.h"
#include "reports/render/wording.h"

enum { MOST_VERSIONS = 6 };

/* What a column is of. Points that are ordered by time share one if they have one version. */
static const char *version_of(const RunSource *source) {
    return source->version          ? source->version
           : source->engine_version ? source->engine_version
                                    : "unversioned";
}

static bool shares_table(const History *history, const Series *a, const Series *b) {
    return a->case_name == b->case_name && a->metric == b->metric &&
           history_source(history, a, a->end - 1)->model == history_source(history, b, b->end - 1)->model;
}

/* The newest source of a version that is not chosen yet, in any series of the table. */
static const RunSource *newest_other(const History *history, const Series *first, const RunSource **chosen,
                                     size_t count, bool tagged) {
    const RunSource *newest = NULL;
    for (const Series *series = first; series < history->series + history->series_count; series++)
        for (size_t i = shares_table(history, first, series) ? series->end : 0;
             i-- > MAX(series->first, 1) - 1;) {
            const RunSource *source = history_source(history, series, i);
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
    size_t first = (*(const RunSource *const *)a)->place, second = (*(const RunSource *const *)b)->place;
    return (first > second) - (first < second);
}

/* The newest version and the latest releases; with no release, the latest versions. */
static size_t choose_versions(const History *history, const Series *first,
                              const RunSource *chosen[MOST_VERSIONS]) {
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
    const RunSource *chosen[MOST_VERSIONS];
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
        const RunSource *latest = history_source(history, series, series->end - 1);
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
