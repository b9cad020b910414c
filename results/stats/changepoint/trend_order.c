/* Puts the stored points in order: trend_order of trend.h. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/trend.h"

typedef struct {
    size_t place;
    SeriesPoint point;
} PlacedPoint;

static int by_place_and_value(const void *first, const void *second) {
    const PlacedPoint *a = first, *b = second;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return (a->point.value > b->point.value) - (a->point.value < b->point.value);
}

/* Several runs of one version become one point, with their median as its value. */
static void order_points(History *history, Series *series, bool only_on_branch) {
    PlacedPoint *all = xcalloc(series->count, sizeof *all);
    size_t count = 0, versions = history->ids.texts.count;
    for (size_t i = 0; i < series->count; i++) {
        size_t place = history_place(history, series, i);
        if (place < versions || !only_on_branch)
            all[count++] = (PlacedPoint){place, series->points[i]};
    }
    history->left_out += series->count - count;
    qsort(all, count, sizeof *all, by_place_and_value);
    series->count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].place == all[first].place)
            end++;
        SeriesPoint *point = &series->points[series->count++];
        *point = all[(first + end - 1) / 2].point;
        point->value = (point->value + all[(first + end) / 2].point.value) / 2;
    }
    free(all);
}

/* Gives a tracked series' ratios the size of real figures, going by the latest points, and so by the latest
 * machine. */
static void scale_ratios(Series *series) {
    enum { LATEST = 9 };
    double scales[LATEST];
    size_t count = 0;
    for (size_t i = series->count; i-- && count < LATEST;) {
        double scale = series->points[i].measured / series->points[i].value;
        if (scale > 0)
            scales[count++] = scale;
    }
    double scale = count ? quantile_of(scales, count, 0.5) : 1;
    for (SeriesPoint *point = series->points; point < series->points + series->count; point++)
        *point = (SeriesPoint){point->value * scale, (float)(point->low * scale),
                               (float)(point->high * scale), point->measured, point->source};
}

/* Whether the series should be ordered by commit. It should not if all its points are at one commit while the
 * engine's version changed: the engine is then an installed one, which has nothing to do with that commit. */
static bool follows_commits(const History *history, const Series *series) {
    const RunSource *first = NULL;
    bool changed = false;
    for (size_t i = 0; i < series->count; i++) {
        const RunSource *source = history_source(history, series, i);
        if (!history_version(history, source))
            continue;
        first = first ? first : source;
        if (source->place != first->place)
            return true;
        changed |= source->engine_version != first->engine_version;
    }
    return first && !changed;
}

/* The number of an imported llama.cpp build, whose version is written as in b4100-1a2b3c4; or else 0. */
static size_t build_number(const RunSource *source) {
    const char *digits =
        source->imported && source->engine_version ? text_after(source->engine_version, "b") : NULL;
    if (!digits)
        return 0;
    char *end = NULL;
    size_t number = strtoul(digits, &end, 10);
    return (!*end || *end == '-') && number < 1000000 ? number : 0;
}

/* A place after all the versions: in order of build number, and then of time. */
static size_t place_in_time(const History *history, const RunSource *source) {
    return history->ids.texts.count + build_number(source) * history->source_count +
           (size_t)(source - history->sources);
}

/* e2e_ms says less than the time to the first token and the generation speed do together. */
static bool is_redundant(const History *history, const Series *series) {
    for (const Series *other = history->series;
         series->metric == METRIC_E2E_MS && other < history->series + history->series_count; other++)
        if (other->metric == METRIC_TTFT_MS && other->target == series->target &&
            other->case_name == series->case_name)
            return true;
    return false;
}

void trend_order(History *history, bool only_on_branch, bool keeps_all) {
    StringTable committed = {0}; /* the targets that are ordered by commit */
    for (size_t i = 0; i < history->source_count; i++) {
        RunSource *source = &history->sources[i];
        size_t place = source->dirty ? NOT_IN_TABLE : string_table_find(&history->ids, source->version);
        source->place = place == NOT_IN_TABLE ? history->ids.texts.count + i : place;
    }
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        if (follows_commits(history, series))
            string_table_add(&committed, series->target);
    for (RunSource *source = history->sources;
         !only_on_branch && source < history->sources + history->source_count; source++)
        if (string_table_find(&committed, source->target) == NOT_IN_TABLE)
            source->place = place_in_time(history, source);
    for (Series *series = history->series; series < history->series + history->series_count; series++) {
        if (!keeps_all && is_redundant(history, series))
            series->count = 0;
        order_points(history, series,
                     only_on_branch || string_table_find(&committed, series->target) != NOT_IN_TABLE);
        if (series->origin)
            scale_ratios(series);
    }
    string_table_release(&committed);
}
