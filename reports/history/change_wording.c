/* The words for the history's changes, and the commands that would look into one. */
#include <math.h>
#include <string.h>

#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/shell.h"
#include "common/util/text.h"
#include "reports/history/history.h"

ChangeRange change_point_range(const History *history, const Series *series,
                               const ChangePoint *change_point) {
    ChangeRange range = {history_source(history, series, change_point_last_good(change_point)),
                         history_source(history, series, change_point->latest), 0, false};
    if (history_version(history, range.good) && history_version(history, range.bad))
        range.versions = range.bad->place - range.good->place;
    range.is_counted = range.versions && (!history->lacks_releases || git_is_commit_id(range.bad->version));
    return range;
}

/* A release holds many commits, so only a commit that follows the good one is named alone. */
static bool is_at_one_point(const History *history, ChangeRange range, const ChangePoint *change_point) {
    if (range.versions)
        return range.versions == 1 && git_is_commit_id(range.bad->version);
    return change_point->earliest == change_point->latest && (history->from_file || !range.bad->version);
}

char *change_point_place_text(const History *history, const Series *series, const ChangePoint *change_point) {
    ChangeRange range = change_point_range(history, series, change_point);
    char *good = point_name(history, range.good), *bad = point_name(history, range.bad), *text;
    if (change_point->cause == CAUSE_DRIFT)
        text = xprintf("drift since %s", good);
    else if (is_at_one_point(history, range, change_point) || text_equal(good, bad))
        text = xprintf("at %s", bad);
    else
        text = xprintf("between %s and %s", good, bad);
    free(bad);
    free(good);
    return text;
}

char *change_point_step_text(const History *history, const Series *series, const ChangePoint *change_point) {
    ChangeRange range = change_point_range(history, series, change_point);
    const Version *version = history_version(history, range.bad);
    const char *date = history_date(history, range.bad);
    char *place = change_point_place_text(history, series, change_point);
    Buf text = {0};
    buf_puts(&text, place);
    if (range.is_counted && range.versions > 1)
        buf_printf(&text, change_point->cause == CAUSE_DRIFT ? ", over %zu %s" : ", in one of %zu %s",
                   range.versions, git_is_commit_id(range.bad->version) ? "commits" : "versions");
    else if (version && version->subject)
        buf_printf(&text, ": %.200s", version->subject);
    /* The date of a release is not known, and that of its run would mislead. */
    if (*date && change_point->cause != CAUSE_DRIFT && (!version || version->date))
        buf_printf(&text, " (%.10s)", date);
    free(place);
    return buf_take(&text);
}

char *change_point_url(const History *history, const Series *series, const ChangePoint *change_point) {
    ChangeRange range = change_point_range(history, series, change_point);
    if (!change_point_is_the_codes(change_point) || !range.versions)
        return NULL;
    return range.versions == 1 ? version_url(history, range.bad->version)
                               : range_url(history, range.good->version, range.bad->version);
}

Change change_point_change(const Series *series, const ChangePoint *change_point) {
    if (series->origin && (OUTPUT_METRICS & METRIC_BIT(series->metric)))
        return change_between(series->metric, series_figure(series, change_point_last_good(change_point)),
                              series_figure(series, change_point->latest));
    return change_of(series->metric, change_point_slowdown(series, change_point), change_point->before,
                     change_point->after, NAN);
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

char *change_point_status_text(const History *history, const Series *series,
                               const ChangePoint *change_point) {
    if (change_point_has_status(change_point, CHANGE_REFUTED))
        return xstrdup("refuted by a paired comparison");
    if (change_point_has_status(change_point, CHANGE_SMALL) && !change_point->note)
        return xstrdup("small, within its threshold");
    if (change_point_is_the_codes(change_point))
        return xprintf("%s%s%s", change_status_name(change_point->status), change_point->note ? ": " : "",
                       change_point->note ? change_point->note : "");
    const char *was =
                   change_point_setting(history, series, change_point, change_point_last_good(change_point)),
               *is = change_point_setting(history, series, change_point, change_point->latest);
    return text_equal(was, is)
               ? xprintf("another %s", cause_name(change_point->cause))
               : xprintf("another %s: %s, after %s", cause_name(change_point->cause), is, was);
}

static bool has_versions(const History *history, ChangeRange range, const ChangePoint *change_point) {
    return change_point_is_the_codes(change_point) && range.good->version && range.bad->version &&
           (history->from_file || history_version(history, range.bad));
}

/* The target as the project knows it, or NULL. An import names no target of the project, and a target that is
 * a URL or KIND:COMMAND has no versions to build. */
static const char *own_target(const History *history, const Series *series, ChangeRange range) {
    bool is_named = series->target[strcspn(series->target, ":,")] != ':';
    return is_named && !range.bad->imported && !history->from_file ? series->target : NULL;
}

/* `target` may be NULL. */
static void add_version(Buf *command, const char *target, const char *id) {
    char *word =
        xprintf("%s%s%.*s", target ? target : "", target ? "@" : "", git_is_commit_id(id) ? 12 : 200, id);
    shell_add_word(command, word);
    free(word);
}

/* Ends the command with what repeats the series' measurement. */
static char *finish_command(Buf *command, const History *history, const Series *series,
                            const RunSource *run) {
    bool ours = !run->imported && !history->from_file;
    shell_add_option(command, "case", history->from_file ? NULL : series->case_name);
    shell_add_option(command, "suite", ours && !text_equal(run->suite, "gate") ? run->suite : NULL);
    shell_add_option(command, "model", ours ? run->model : NULL);
    if (ours && text_after(series->case_name, "replay"))
        buf_puts(command, " # with the --replay options of these runs");
    else if (series->metric < METRIC_COUNT &&
             !((REQUEST_TIMINGS | LOAD_METRICS | FOOTPRINT_METRICS | ENDURANCE_METRICS | OUTPUT_METRICS) &
               METRIC_BIT(series->metric)))
        buf_printf(command, " # with gate = %s in the suite", METRICS[series->metric].name);
    return buf_take(command);
}

char *change_point_bisect_command(const History *history, const Series *series,
                                  const ChangePoint *change_point) {
    ChangeRange range = change_point_range(history, series, change_point);
    if (!has_versions(history, range, change_point))
        return NULL;
    Buf command = {0};
    buf_puts(&command, "tokpace bisect");
    add_version(&command, NULL, range.good->version);
    add_version(&command, NULL, range.bad->version);
    shell_add_option(&command, "target", own_target(history, series, range));
    return finish_command(&command, history, series, range.bad);
}

char *change_point_compare_command(const History *history, const Series *series,
                                   const ChangePoint *change_point) {
    ChangeRange range = change_point_range(history, series, change_point);
    if (!has_versions(history, range, change_point))
        return NULL;
    Buf command = {0};
    buf_puts(&command, "tokpace compare");
    add_version(&command, own_target(history, series, range), range.good->version);
    add_version(&command, own_target(history, series, range), range.bad->version);
    return finish_command(&command, history, series, range.bad);
}
