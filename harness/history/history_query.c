#include "harness/history/history_query.h"

#include <string.h>

#include "common/net/http.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/history/filter_names.h"
#include "harness/versions/version_order.h"
#include "results/import/series_csv.h"
#include "results/record/case_dimensions.h"
#include "results/stats/changepoint/trend.h"

#define USUAL_METRICS                                                                                        \
    (REQUEST_TIMINGS | METRIC_BIT(METRIC_TOTAL_TPS) | METRIC_BIT(METRIC_RSS_MB) |                            \
     METRIC_BIT(METRIC_TASK_MS) | METRIC_BIT(METRIC_GPU_UTIL_PCT) | METRIC_BIT(METRIC_VRAM_MB))

const Option HISTORY_QUERY_OPTIONS[] = {
    {"target", "NAME", OPTION_LIST, offsetof(HistoryQueryOptions, targets),
     "only this target; this and the next two may be repeated", 0, 0},
    {"case", "NAME", OPTION_LIST, offsetof(HistoryQueryOptions, cases), "only this case", 0, 0},
    {"metric", "NAME", OPTION_LIST, offsetof(HistoryQueryOptions, metrics),
     "this metric (default: speed, memory and GPU use)", 0, 0},
    {"branch", "REF", OPTION_TEXT, offsetof(HistoryQueryOptions, branch),
     "follow this branch (default: HEAD)", 0, 0},
    {"since", "WHEN", OPTION_TEXT, offsetof(HistoryQueryOptions, since),
     "from this day or month, or as long ago as 30d or 2w", 0, 0},
    {"until", "WHEN", OPTION_TEXT, offsetof(HistoryQueryOptions, until), "up to and including this one", 0,
     0},
    {"from", "TAG", OPTION_TEXT, offsetof(HistoryQueryOptions, from), "after this release or commit", 0, 0},
    {"to", "TAG", OPTION_TEXT, offsetof(HistoryQueryOptions, to), "up to and including this one", 0, 0},
    {"threshold", "PCT", OPTION_LIST, offsetof(HistoryQueryOptions, thresholds),
     "the smallest change that is a regression (3)", 0, 0},
    {"commit_url", "URL", OPTION_TEXT, offsetof(HistoryQueryOptions, commit_url),
     "a commit's id is added to this (default: from origin)", 0, 0},
    {0},
};

/* Reads an age such as 30d or 2w. */
static bool parse_age(const char *text, long *days) {
    char *unit = NULL;
    long count = strtol(text, &unit, 10);
    if (unit == text || count < 0 || count >= 20000)
        return false;
    *days = text_equal(unit, "w") ? 7 * count : count;
    return text_equal(unit, "d") || text_equal(unit, "w");
}

/* Whether the text is a real day or month, written in full as the store writes it. A date such as 2026-02-30
 * or 2026-1-5 comes out differently when it is written again. */
static bool is_day_or_month(const char *text) {
    const char *format = strlen(text) == strlen("2026-01") ? "%Y-%m" : "%Y-%m-%d";
    struct tm parts = {.tm_mday = 1};
    if (!strptime(text, format, &parts))
        return false;
    char again[40] = "";
    timegm(&parts);
    strftime(again, sizeof again, format, &parts);
    return text_equal(again, text);
}

/* Times are compared as text. A date that `ends` the period gets a '~', which sorts after every time on that
 * date. */
static bool read_time(History *history, const char *option, const char *text, bool ends,
                      const char **time_text, Error *err) {
    if (!text)
        return true;
    long days = 0;
    char *bound = NULL;
    if (parse_age(text, &days))
        bound = xstrdup(timestamp_of(time(NULL) - days * 86400, 0).text);
    else if (is_day_or_month(text))
        bound = xprintf("%s%s", text, ends ? "~" : "");
    else
        return FAIL(err,
                    "--%s takes a day, a month or an age, as in 2026-01-31, 2026-01, 30d or 2w, and not '%s'",
                    option, text);
    *time_text = string_table_keep(&history->texts, bound);
    free(bound);
    return true;
}

const char *history_query_resolve(HistoryQuery *query, const char *name, Error *err) {
    History *history = &query->history;
    char *commit = string_table_find(&history->ids, name) == NOT_IN_TABLE
                       ? git_commit_of(query->project.folder, name)
                       : xstrdup(name);
    const char *id = string_table_find(&history->ids, commit) == NOT_IN_TABLE
                         ? NULL
                         : string_table_keep(&history->texts, commit);
    for (const RunSource *source = history->sources; !id && source < history->sources + history->source_count;
         source++)
        if (!history_version(history, source) &&
            (text_equal(source->version, name) || (strlen(name) >= 6 && text_after(source->run, name))))
            id = source->run;
    if (!id)
        error_set(err,
                  commit ? "'%s' is not among the branch's first parents or releases; see --branch"
                         : "unknown revision or run '%s'",
                  name);
    free(commit);
    return id;
}

/* Reads --from or --to. It also sets that end's date, since a point without a commit is in the period if it
 * was measured between the dates of the ends. */
static bool read_end(HistoryQuery *query, const char *name, const char **id, const char **date, Error *err) {
    History *history = &query->history;
    if (!name)
        return true;
    if (*date)
        return FAIL(err, "a period's end is a date or a release, and not both");
    *id = history_query_resolve(query, name, err);
    size_t place = string_table_find(&history->ids, *id);
    *date = place == NOT_IN_TABLE ? NULL : history->versions[place].date;
    return place != NOT_IN_TABLE ||
           (*id && FAIL(err, "'%s' is not among the branch's first parents or releases; see --branch", name));
}

static bool read_version_order(HistoryQuery *query, const HistoryQueryOptions *options, Error *err) {
    History *history = &query->history;
    const char *folder = query->project.folder, *branch = options->branch ? options->branch : "HEAD";
    git_deepen(folder);
    char *tip = options->branch ? git_resolve(folder, branch) : git_commit_of(folder, branch),
         *last = options->to ? git_commit_of(folder, options->to) : NULL;
    bool ok = tip || !options->branch || FAIL(err, "unknown branch '%s'", branch);
    const char *followed = tip ? tip : "HEAD";
    /* If --to is a release on another branch, that branch is the one to follow. */
    if (last && tip && !git_is_ancestor(folder, last, tip))
        followed = last;
    version_order_read(history, &query->project, followed);
    free(last);
    free(tip);
    return ok;
}

static bool read_release_period(HistoryQuery *query, const HistoryQueryOptions *options, Error *err) {
    History *history = &query->history;
    if (!read_end(query, options->from, &history->from, &history->since, err) ||
        !read_end(query, options->to, &history->to, &history->until, err))
        return false;
    if (history->from && history->to &&
        string_table_find(&history->ids, history->from) >= string_table_find(&history->ids, history->to))
        return FAIL(err, "--from '%s' does not come before --to '%s'", options->from, options->to);
    return true;
}

static bool read_filter(const HistoryQueryOptions *options, SeriesFilter *filter, Error *err) {
    filter->targets = options->targets;
    filter->metrics = options->metrics.count ? 0 : USUAL_METRICS;
    filter->tracked_metrics = options->metrics.count ? 0 : START_METRICS | ENDURANCE_METRICS | OUTPUT_METRICS;
    return metric_parse_options(&options->metrics, &filter->metrics, err) &&
           case_names_read(&filter->cases, &options->cases, err);
}

/* A CSV file holds a single series. Without --metric, its metric is METRIC_COUNT, which means unknown. */
static bool read_file(HistoryQuery *query, const HistoryQueryOptions *options, const char *file, Error *err) {
    MetricSet metrics = options->metrics.count ? query->filter.metrics : METRIC_BIT(METRIC_COUNT);
    if (options->targets.count || options->cases.count || options->branch || options->since ||
        options->until || options->from || options->to)
        return FAIL(err, "--series has no targets, cases, branches or dates to choose from");
    if (__builtin_popcountll(metrics) > 1)
        return FAIL(err, "--series has one column of values, so it takes one --metric");
    return series_file_read(&query->history, file, (Metric)metrics_first(metrics), err);
}

static bool read_store(HistoryQuery *query, const HistoryQueryOptions *options, Error *err) {
    History *history = &query->history;
    history->commit_url = options->commit_url;
    if (options->commit_url && !http_is_url(options->commit_url))
        return FAIL(err, "--commit-url must start with http:// or https://");
    if (!read_time(history, "since", options->since, false, &history->since, err) ||
        !read_time(history, "until", options->until, true, &history->until, err))
        return false;
    if (!store_locate_and_open(&query->store, &query->project, options->store_options.db, false, err) ||
        !read_version_order(query, options, err) || !series_read(&query->store, &query->filter, history, err))
        return false;
    version_order_add_presets(history);
    if (!read_release_period(query, options, err))
        return false;
    trend_order(history, options->branch != NULL, options->metrics.count > 0);
    if (history->left_out && git_is_shallow(query->project.folder))
        return FAIL(err,
                    "this shallow clone lacks the commits of %zu figures, and cannot fetch them; check out "
                    "the whole history",
                    history->left_out);
    return true;
}

static bool check_names(HistoryQuery *query, Error *err) {
    History all = {0};
    FilterNames known = {0};
    bool ok = series_read(&query->store, &(SeriesFilter){.metrics = ~0U}, &all, err);
    for (size_t i = 0; i < all.series_count; i++)
        filter_names_add(&known, all.series[i].target, all.series[i].case_name);
    ok = ok && filter_names_check(&known, &query->filter.targets, &query->filter.cases, err);
    filter_names_release(&known);
    history_release(&all);
    return ok;
}

bool history_query_check_filter(HistoryQuery *query, const HistoryQueryOptions *options, Error *err) {
    const SeriesFilter *filter = &query->filter;
    if (query->matched && MAX(filter->targets.count, filter->cases.count) > 1 && !check_names(query, err))
        progress_notice(&PROGRESS_STDERR, "Warning: %s", err->message);
    bool has_filter = options->targets.count || options->cases.count || options->metrics.count;
    if (query->matched || !has_filter)
        return true;
    return check_names(query, err)
               ? FAIL(err, "no series in %s has that target, case and metric", query->store.path)
               : FAIL_IN(err, "no series in %s matches", query->store.path);
}

bool history_query_read(HistoryQuery *query, const HistoryQueryOptions *options, const char *file,
                        Error *err) {
    *query = (HistoryQuery){0};
    Thresholds asked;
    bool ok = project_load(&query->project, options->store_options.config, err) &&
              read_filter(options, &query->filter, err) &&
              thresholds_from_options(&asked, &options->thresholds, &(Strings){0}, err) &&
              (file ? read_file(query, options, file, err) : read_store(query, options, err));
    query->matched = query->history.series_count > 0;
    if (ok) {
        query->thresholds = thresholds_overlay(query->project.thresholds, &asked);
        trend_find(&query->history, &query->thresholds);
    }
    return ok;
}

void history_query_release(HistoryQuery *query) {
    strings_release(&query->filter.cases);
    history_release(&query->history);
    store_close(&query->store);
    project_release(&query->project);
}
