/* The report's tables that have a row for each target and a column for each version. There is one for each
 * case, metric and model. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"
#include "reports/render/wording.h"

enum { MOST_VERSIONS = 6 };

/* The version that names a point's column. Points that are ordered by time are in the same column if their
 * engines report the same version. */
static const char *version_of(const RunSource *source) {
    if (source->version)
        return source->version;
    return source->engine_version ? source->engine_version : "unversioned";
}

static bool in_same_table(const History *history, const Series *a, const Series *b) {
    return a->case_name == b->case_name && a->metric == b->metric &&
           history_source(history, a, a->end - 1)->model == history_source(history, b, b->end - 1)->model;
}

/* Whether a source's version could be the next column, after the `count` that are chosen. */
static bool is_candidate(const History *history, const RunSource *source, const RunSource **chosen,
                         size_t count, bool tagged_only) {
    const Version *version = history_version(history, source);
    if (tagged_only && !(version && version->tag))
        return false;
    for (size_t i = 0; i < count; i++)
        if (text_equal(version_of(chosen[i]), version_of(source)))
            return false;
    return true;
}

/* The newest candidate in any series of the table that starts with `first`, or NULL. The last point before
 * the period counts too. */
static const RunSource *newest_other(const History *history, const Series *first, const RunSource **chosen,
                                     size_t count, bool tagged_only) {
    const RunSource *newest = NULL;
    for (const Series *series = first; series < history->series + history->series_count; series++) {
        if (!in_same_table(history, first, series))
            continue;
        for (size_t end = series->end; end >= MAX(series->first, 1); end--) {
            const RunSource *source = history_source(history, series, end - 1);
            if (!is_candidate(history, source, chosen, count, tagged_only))
                continue;
            if (!newest || source->place > newest->place)
                newest = source;
            break;
        }
    }
    return newest;
}

static int by_place(const void *a, const void *b) {
    size_t first = (*(const RunSource *const *)a)->place, second = (*(const RunSource *const *)b)->place;
    return (first > second) - (first < second);
}

/* Chooses the columns, oldest first: the newest version and the latest releases, or the latest versions if no
 * release was measured. */
static size_t choose_versions(const History *history, const Series *first,
                              const RunSource *chosen[MOST_VERSIONS]) {
    size_t count = 1;
    chosen[0] = newest_other(history, first, chosen, 0, false);
    bool releases = newest_other(history, first, chosen, 1, true) != NULL;
    for (; count < MOST_VERSIONS; count++) {
        chosen[count] = newest_other(history, first, chosen, count, releases);
        if (!chosen[count])
            break;
    }
    qsort(chosen, count, sizeof *chosen, by_place); /* NOLINT(bugprone-sizeof-expression) */
    return count;
}

static char *cell_of(const History *history, const Series *series, const char *version) {
    for (size_t i = series->end; i--;)
        if (text_equal(version_of(history_source(history, series, i)), version))
            return number_text(series_figure(series, i));
    return xstrdup("-");
}

/* The target, with whatever tells its case from another of that name. */
static char *row_heading(const History *history, const Series *series) {
    char *target = series_target_text(history, series), *case_text = series_case_text(history, series);
    char *text = xprintf("%s%s", target, case_text + strlen(series->case_name));
    free(case_text);
    free(target);
    return text;
}

/* A table of one figure is left out. The first table to be added also adds the section's heading; the page
 * has `heading_at` blocks until then. */
static void add_version_table(Report *report, const Series *first, size_t heading_at) {
    Page *page = report->page;
    const History *history = report->history;
    const RunSource *chosen[MOST_VERSIONS];
    size_t count = choose_versions(history, first, chosen);
    size_t rows = 0;
    for (const Series *series = first; series < history->series + history->series_count; series++)
        if (in_same_table(history, first, series))
            rows++;
    if (rows * count == 1)
        return;
    if (page->block_count == heading_at) {
        report_add_heading(report, "Versions");
        page_open_group(page, GROUP_FOLD, xstrdup("Each target's figures in the latest versions"));
    }
    const char *model = history_source(history, first, first->end - 1)->model;
    page_open_group(
        page, GROUP_CARD,
        capitalised(xprintf("%s in %s%s%s (%s)", metric_plain_name(first->metric), first->case_name,
                            model ? ", with " : "", model ? model : "", METRICS[first->metric].unit)));
    Strings *cells = page_add_block(page, BLOCK_TABLE, count + 1, 1);
    strings_add(cells, "target");
    for (size_t i = 0; i < count; i++) {
        strings_adopt(cells, history_version(history, chosen[i]) ? point_name(history, chosen[i])
                                                                 : xprintf("%.16s", version_of(chosen[i])));
        page_link(page, version_url(history, chosen[i]->version));
    }
    for (const Series *series = first; series < history->series + history->series_count; series++) {
        if (!in_same_table(history, first, series))
            continue;
        strings_adopt(cells, row_heading(history, series));
        page_add_topic(page, series_topic(series));
        for (size_t i = 0; i < count; i++)
            strings_adopt(cells, cell_of(history, series, version_of(chosen[i])));
    }
    page_close_group(page);
}

/* The tables show the rates, or every metric if the filter leaves no rate. */
void section_versions(Report *report) {
    const History *history = report->history;
    const MetricSet rates =
        METRIC_BIT(METRIC_PROMPT_TPS) | METRIC_BIT(METRIC_GEN_TPS) | METRIC_BIT(METRIC_TOTAL_TPS);
    const Series *end = history->series + history->series_count;
    MetricSet present = 0;
    for (const Series *series = history->series; series < end; series++)
        present |= METRIC_BIT(series->metric);
    size_t heading_at = report->page->block_count;
    for (const Series *series = history->series; series < end; series++) {
        const Series *first = history->series;
        while (!in_same_table(history, first, series))
            first++;
        if (first == series && (!(present & rates) || (rates & METRIC_BIT(series->metric))))
            add_version_table(report, series, heading_at);
    }
    if (report->page->block_count > heading_at)
        page_close_group(report->page);
}
