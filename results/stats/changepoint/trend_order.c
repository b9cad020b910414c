/* Putting the stored points in order. */
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/interval.h"
#include "results/stats/changepoint/trend.h"

typedef struct {
    size_t place;
    SeriesPoint point;
} Placed;

static int by_place_and_value(const void *first, const void *second) {
    const Placed *a = first, *b = second;
    return a->place != b->place ? (a->place < b->place ? -1 : 1)
                                : (a->point.value > b->point.value) - (a->point.value < b->point.value);
}

/* Of several runs of one version, the middle one counts. */
static void order_points(History *history, Series *series, bool only_on_branch) {
    Placed *all = xcalloc(series->count, sizeof *all);
    size_t count = 0, versions = history->ids.texts.count;
    for (size_t i = 0; i < series->count; i++)
        if ((all[count] = (Placed){history_source(history, series, i)->place, series->points[i]}).place <
                versions ||
            !only_on_branch)
            count++;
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

static void scale_ratios(Series *series) {
    enum { LATEST = 9 };
    double scales[LATEST];
    size_t count = 0;
    for (size_t i = series->count; i-- && count < LATEST;)
        if ((scales[count] = series->points[i].measured / series->points[i].value) > 0)
            count++;
    double scale = count ? quantile_of(scales, count, 0.5) : 1;
    for (SeriesPoint *point = series->points; point < series->points + series->count; point++)
        *point = (SeriesPoint){point->value * scale, (float)(point->low * scale),
                               (float)(point->high * scale), point->measured, point->source};
}

/* An installed engine that changed while the folder stayed at one commit has nothing to do with that commit.
 */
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

/* llama.cpp's builds are numbered, as in b4100-1a2b3c4. */
static size_t place_in_time(const History *history, const RunSource *source) {
    char *end = NULL;
    const char *digits =
        source->imported && source->engine_version ? text_after(source->engine_version, "b") : NULL;
    size_t build = digits ? strtoul(digits, &end, 10) : 0;
    return history->ids.texts.count + (size_t)(source - history->sources) +
           (end && (!*end || *end == '-') && build < 1000000 ? build * history->source_count : 0);
}

/* It says less than the first token's time and the generation speed together. */
static bool is_redundant(const History *history, const Series *series) {
    for (const Series *other = history->series;
         series->metric == METRIC_E2E_MS && other < history->series + history->series_count; other++)
        if (other->metric == METRIC_TTFT_MS && other->target == series->target &&
            other->case_name == series->case_name)
            return true;
    return false;
}

void trend_order(History *history, bool only_on_branch, bool keeps_all) {
    StringTable committed = {0};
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
        series->count = !keeps_all && is_redundant(history, series) ? 0 : series->count;
        order_points(history, series,
                     only_on_branch || string_table_find(&committed, series->target) != NOT_IN_TABLE);
        if (series->origin)
            scale_ratios(series);
    }
    string_table_release(&committed);
}
