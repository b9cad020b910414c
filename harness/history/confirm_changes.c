#include "harness/history/confirm_changes.h"

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/history/history_query.h"
#include "results/stats/changepoint/change_status.h"
#include "results/stats/changepoint/paired_check.h"

typedef struct {
    const Series *series;
    const ChangePoint *change_point;
    size_t case_index;
    const char *ids[2]; /* the versions to compare */
    size_t places[2];
    bool taken; /* by a comparison, which may have been made for another change */
} DueChange;

typedef struct {
    Job *job;
    const ConfirmRequest *request;
    Track *track;
    HistoryQuery query;
    DueChange *due;
    size_t due_count;
    Strings runs; /* of the comparisons that were made */
} Confirmer;

/* Reads the history as `history` would. If the range is not on the current branch, its own is followed. */
static bool read_history(Confirmer *confirmer, Error *err) {
    const Job *job = confirmer->job;
    char *commit = git_commit_of(job->project.folder, confirmer->request->newest);
    bool is_elsewhere = text_equal(commit, confirmer->request->newest) &&
                        !git_is_ancestor(job->project.folder, commit, "HEAD");
    HistoryQueryOptions options = {.store_options = {job->store.path, job->options->config},
                                   .thresholds = job->options->settings.thresholds,
                                   .branch = is_elsewhere ? commit : NULL};
    history_query_release(&confirmer->query);
    bool ok = history_query_read(&confirmer->query, &options, NULL, err);
    free(commit);
    return ok || FAIL_IN(err, "the points are stored, but their changes cannot be checked");
}

/* The index of the suite's case whose series this is, or NOT_IN_TABLE. */
static size_t case_of(const Confirmer *confirmer, const Series *series) {
    const Strings *keys = confirmer->request->series;
    for (size_t i = 0; series->origin && i < keys->count; i++)
        if (text_equal(keys->items[i], series->key))
            return i;
    return NOT_IN_TABLE;
}

/* A change from the time of another model cannot be measured with today's. */
static void add_if_due(Confirmer *confirmer, const Series *series, const ChangePoint *change_point) {
    const History *history = &confirmer->query.history;
    DueChange due = {series, change_point, .case_index = case_of(confirmer, series)};
    if (due.case_index == NOT_IN_TABLE || !METRICS[series->metric].direction ||
        !paired_check_is_due(change_point) ||
        history_source(history, series, change_point->index)->model_key !=
            history_source(history, series, series->count - 1)->model_key)
        return;
    size_t ends[2];
    paired_check_choose_ends(series, change_point, ends);
    for (size_t side = BASE; side <= HEAD; side++) {
        due.ids[side] = history_source(history, series, ends[side])->version;
        due.places[side] = history_place(history, series, ends[side]);
    }
    if (paired_check_would_settle(history, series, change_point, due.ids))
        *PUSH(confirmer->due, confirmer->due_count) = due;
}

/* Steps come first, since a drift's check leaves them out. The widest of several serves the others too. */
static int by_urgency(const void *first, const void *second) {
    const DueChange *a = first, *b = second;
    if (a->change_point->cause != b->change_point->cause)
        return a->change_point->cause == CAUSE_COMMIT ? -1 : 1;
    if (a->places[HEAD] != b->places[HEAD])
        return a->places[HEAD] > b->places[HEAD] ? -1 : 1;
    return (a->places[BASE] > b->places[BASE]) - (a->places[BASE] < b->places[BASE]);
}

static void list_due_changes(Confirmer *confirmer) {
    const History *history = &confirmer->query.history;
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (size_t i = 0; i < series->change_point_count; i++)
            add_if_due(confirmer, series, &series->change_points[i]);
    if (confirmer->due)
        qsort(confirmer->due, confirmer->due_count, sizeof *confirmer->due, by_urgency);
}

/* Takes the changes of one case that the comparison for `leader` settles, and returns their metrics. The case
 * gets the history's thresholds, since the suite's may be too coarse for an answer. */
static MetricSet take_changes(Confirmer *confirmer, const DueChange *leader, size_t case_index, Case *spec) {
    const HistoryQuery *query = &confirmer->query;
    MetricSet metrics = 0;
    for (DueChange *due = confirmer->due; due < confirmer->due + confirmer->due_count; due++) {
        if (due->taken || due->case_index != case_index ||
            due->change_point->cause != leader->change_point->cause ||
            !paired_check_would_settle(&query->history, due->series, due->change_point, leader->ids))
            continue;
        due->taken = true;
        Metric metric = due->series->metric;
        metrics |= METRIC_BIT(metric);
        spec->thresholds.pct.given |= METRIC_BIT(metric);
        spec->thresholds.pct.values[metric] =
            change_point_threshold(due->series, due->change_point, &query->thresholds);
    }
    return metrics;
}

/* One commit usually shows in several series, and one run compares them all. */
static bool compare_across(Confirmer *confirmer, const DueChange *leader, Error *err) {
    Job *job = confirmer->job;
    Case *cases = NULL;
    size_t count = 0;
    /* All the changes that are checked together share one chance of a false alarm. */
    job->rows_elsewhere = (double)confirmer->due_count;
    for (size_t i = 0; i < job->suite.case_count; i++) {
        Case spec = job->suite.cases[i];
        MetricSet metrics = take_changes(confirmer, leader, i, &spec);
        job->rows_elsewhere -= __builtin_popcountll(metrics);
        if (metrics)
            *PUSH(cases, count) = case_focused_on(&spec, metrics);
    }
    int digits = confirmer->request->label_digits;
    char *labels[] = {xprintf("%.*s", digits, leader->ids[BASE]), xprintf("%.*s", digits, leader->ids[HEAD])};
    bool is_step = leader->change_point->cause == CAUSE_COMMIT;
    progress_notice(&PROGRESS_STDERR, "Checking a %s by comparing %s with %s", is_step ? "step" : "drift",
                    labels[HEAD], labels[BASE]);
    VersionPair pair = {.versions = {leader->ids[BASE], leader->ids[HEAD]},
                        .labels = {labels[BASE], labels[HEAD]},
                        .cases = cases,
                        .case_count = count,
                        .policy = {.thorough = true},
                        .command = is_step ? TRACK_STEP_COMMAND : TRACK_DRIFT_COMMAND};
    BisectStep step;
    bool ok = compare_versions(job, confirmer->request->target, &pair, &step, err);
    if (ok && step.outcome != STEP_MEASURED)
        strings_adopt(&confirmer->track->skipped,
                      xprintf("%s: %s", labels[step.outcome == STEP_HEAD_BROKEN], step.failure));
    strings_add(&confirmer->runs, job->run.id);
    free(labels[BASE]);
    free(labels[HEAD]);
    free(cases);
    return ok;
}

static void add_outcomes(const Confirmer *confirmer) {
    const History *history = &confirmer->query.history;
    Track *track = confirmer->track;
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (size_t i = 0; i < series->change_point_count; i++) {
            const ChangePoint *change_point = &series->change_points[i];
            const PairedCheck *check = &change_point->check;
            size_t index = case_of(confirmer, series);
            if (index == NOT_IN_TABLE || !check->run || !strings_contain(&confirmer->runs, check->run))
                continue;
            *PUSH(track->checks, track->check_count) =
                (TrackCheck){.base = string_table_keep(&track->texts, check->base),
                             .head = string_table_keep(&track->texts, check->head),
                             .case_name = confirmer->job->suite.cases[index].name,
                             .metric = series->metric,
                             .is_drift = change_point->cause == CAUSE_DRIFT,
                             .outcome = check->outcome,
                             .slowdown = series_slowdown(series, check->change)};
        }
}

bool confirm_changes(Job *job, const ConfirmRequest *request, Track *track, Error *err) {
    Confirmer confirmer = {.job = job, .request = request, .track = track};
    bool ok = read_history(&confirmer, err);
    if (ok)
        list_due_changes(&confirmer);
    for (size_t i = 0; ok && i < confirmer.due_count; i++) {
        if (confirmer.due[i].taken)
            continue;
        if (confirmer.runs.count < request->most_comparisons)
            ok = compare_across(&confirmer, &confirmer.due[i], err);
        else
            track->unchecked++;
    }
    if (ok && confirmer.runs.count) {
        ok = read_history(&confirmer, err);
        add_outcomes(&confirmer);
    }
    free(confirmer.due);
    strings_release(&confirmer.runs);
    history_query_release(&confirmer.query);
    return ok;
}
