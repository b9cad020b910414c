/* The words for the history's series, points and changes. */
#include <math.h>
#include <string.h>

#include "common/os/child.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/history.h"
#include "reports/render/wording.h"
#include "results/stats/basic/interval.h"

static bool is_commit(const char *id) {
    return id && strlen(id) >= 40 && !id[strspn(id, "0123456789abcdef")];
}

const char *series_metric_name(const Series *series) {
    return series->metric < METRIC_COUNT ? METRICS[series->metric].name : "value";
}

char *series_title(const History *history, const Series *series) {
    const RunSource *own = history_source(history, series, series->count - 1);
    bool has_other_model = false, has_other_machine = false, has_untracked_twin = false;
    for (const Series *other = history->series; other < history->series + history->series_count; other++) {
        /* Equal texts of a history have equal addresses. */
        if (other->target != series->target || other->case_name != series->case_name ||
            other->metric != series->metric)
            continue;
        const RunSource *source = history_source(history, other, other->count - 1);
        has_other_model |= source->model != own->model;
        has_other_machine |= !series->origin && !other->origin && source->machine_key != own->machine_key;
        has_untracked_twin |= series->origin && !other->origin;
    }
    Buf title = {0};
    buf_printf(&title, "%s %s%s%s", series->target, series->case_name, *series->case_name ? " " : "",
               series_metric_name(series));
    if (has_other_model && own->model)
        buf_printf(&title, ", %s", own->model);
    if (has_other_machine && own->machine)
        buf_printf(&title, ", on %s", own->machine);
    if (has_untracked_twin)
        buf_puts(&title, " (tracked)");
    else if (own->imported)
        buf_puts(&title, " (imported, unpaired)");
    return buf_take(&title);
}

char *point_name(const History *history, const RunSource *source) {
    const Version *version = history_version(history, source);
    if (version && version->tag)
        return xstrdup(version->tag);
    if (source->version && (version || history->from_file || !is_commit(source->version)))
        return xprintf("%.*s", is_commit(source->version) ? 10 : 100, source->version);
    return history->from_file ? xprintf("row %zu", source->place) : xprintf("run %.8s", source->run);
}

char *version_url(const History *history, const char *id) {
    size_t place = string_table_find(&history->ids, id);
    return history->commit_url && is_commit(id) && place != NOT_IN_TABLE
               ? xprintf("%s%s", history->commit_url, id)
               : NULL;
}

const char *change_point_setting(const History *history, const Series *series,
                                 const ChangePoint *change_point, size_t index) {
    const RunSource *source = history_source(history, series, index);
    const char *setting = NULL;
    if (change_point->cause == CAUSE_MACHINE)
        setting = source->machine;
    else if (change_point->cause == CAUSE_DRIVER)
        setting = source->driver;
    else if (change_point->cause == CAUSE_MODEL)
        setting = source->model;
    return setting ? setting : "unknown";
}

char *change_point_text(const History *history, const Series *series, const ChangePoint *change_point) {
    Buf text = {0};
    char *before = number_text(change_point->before), *after = number_text(change_point->after);
    const char *was =
                   change_point_setting(history, series, change_point, change_point_last_good(change_point)),
               *is = change_point_setting(history, series, change_point, change_point->latest);
    buf_printf(&text, isfinite(change_point->change.pct) ? "%+.1f%%" : "a jump", change_point->change.pct);
    if (isfinite(change_point->change.low) && isfinite(change_point->change.high))
        buf_printf(&text, " (%+.1f%% to %+.1f%%)", change_point->change.low, change_point->change.high);
    buf_printf(&text, ", from %s to %s%s%s", before, after, series->metric < METRIC_COUNT ? " " : "",
               series->metric < METRIC_COUNT ? METRICS[series->metric].unit : "");
    if (!change_point_is_the_codes(change_point))
        buf_printf(&text, ", with another %s", cause_name(change_point->cause));
    if (!change_point_is_the_codes(change_point) && !text_equal(was, is))
        buf_printf(&text, ": %s, after %s", is, was);
    if (change_point_is_the_codes(change_point) && change_point->status != CHANGE_OPEN)
        buf_printf(&text, "; %s%s%s", change_status_name(change_point->status),
                   change_point->note ? ": " : "", change_point->note ? change_point->note : "");
    free(after);
    free(before);
    return buf_take(&text);
}

char *change_point_bisect_command(const History *history, const Series *series,
                                  const ChangePoint *change_point) {
    const RunSource *ends[] = {history_source(history, series, change_point_last_good(change_point)),
                               history_source(history, series, change_point->latest)};
    if (!change_point_is_the_codes(change_point) || !ends[0]->version || !ends[1]->version ||
        !(history->from_file || history_version(history, ends[1])))
        return NULL;
    Buf command = {0};
    buf_puts(&command, "tokpace bisect");
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        char *id = xprintf("%.*s", is_commit(ends[i]->version) ? 12 : 200, ends[i]->version);
        shell_add_word(&command, id);
        free(id);
    }
    /* An import names no target of the project, and a target that is a URL or KIND:COMMAND has no versions to
     * build. */
    bool ours = !ends[1]->imported && !history->from_file;
    bool is_named = series->target[strcspn(series->target, ":,")] != ':';
    shell_add_option(&command, "target", ours && is_named ? series->target : NULL);
    shell_add_option(&command, "case", history->from_file ? NULL : series->case_name);
    shell_add_option(&command, "suite", ours && !text_equal(ends[1]->suite, "gate") ? ends[1]->suite : NULL);
    shell_add_option(&command, "model", ours ? ends[1]->model : NULL);
    if (ours && text_after(series->case_name, "replay"))
        buf_puts(&command, " # with the --replay options of these runs");
    else if (series->metric < METRIC_COUNT &&
             !((REQUEST_TIMINGS | LOAD_METRICS | FOOTPRINT_METRICS | ENDURANCE_METRICS | OUTPUT_METRICS) &
               METRIC_BIT(series->metric)))
        buf_printf(&command, " # with gate = %s in the suite", METRICS[series->metric].name);
    return buf_take(&command);
}

static double or_value(float bound, double value) {
    return isfinite(bound) ? bound : value;
}

SeriesPoint series_median(const Series *series, size_t first, size_t end) {
    size_t count = end - first;
    double *values = xcalloc(3 * count, sizeof *values), *lows = values + count, *highs = lows + count;
    for (size_t i = 0; i < count; i++) {
        const SeriesPoint *point = &series->points[first + i];
        values[i] = point->value;
        lows[i] = or_value(point->low, point->value);
        highs[i] = or_value(point->high, point->value);
    }
    SeriesPoint median = {.value = quantile_of(values, count, 0.5),
                          .low = (float)quantile_of(lows, count, 0.5),
                          .high = (float)quantile_of(highs, count, 0.5)};
    free(values);
    return median;
}
