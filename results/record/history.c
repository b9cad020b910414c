#include "results/record/history.h"

#include <math.h>
#include <stdlib.h>

double series_latest(const Series *series) {
    const SeriesPoint *point = &series->points[series->end - 1];
    return series->origin && point->measured == 0 ? 0 : point->value;
}

const RunSource *history_source(const History *history, const Series *series, size_t index) {
    return &history->sources[series->points[index].source];
}

size_t history_place(const History *history, const Series *series, size_t index) {
    return history_source(history, series, index)->place;
}

const Version *history_version(const History *history, const RunSource *source) {
    return source->place < history->ids.texts.count ? &history->versions[source->place] : NULL;
}

const char *history_date(const History *history, const RunSource *source) {
    const Version *version = history_version(history, source);
    if (version && version->date)
        return version->date;
    return source->started ? source->started : "";
}

const char *history_id(const History *history, const RunSource *source) {
    return history_version(history, source) ? source->version : source->run;
}

static double inverse_pct(double pct) {
    return pct <= -100 ? INFINITY : 1e4 / (100 + pct) - 100;
}

Slowdown change_point_slowdown(const Series *series, const ChangePoint *change_point) {
    Slowdown change = change_point->change;
    return series->metric < METRIC_COUNT && METRICS[series->metric].direction == HIGHER_IS_BETTER
               ? (Slowdown){inverse_pct(change.pct), inverse_pct(change.high), inverse_pct(change.low)}
               : change;
}

const char *cause_name(ChangeCause cause) {
    static const char *const NAMES[] = {"commit", "drift", "machine", "driver", "model", "reference"};
    return NAMES[cause];
}

const char *change_status_name(ChangeStatus status) {
    static const char *const NAMES[] = {"open",  "fixed", "accepted", "noise",
                                        "small", "gain",  "doubtful", "refuted"};
    return NAMES[status];
}

const char *check_outcome_name(CheckOutcome outcome) {
    static const char *const NAMES[] = {"none", "unsure", "confirmed", "refuted"};
    return NAMES[outcome];
}

void series_release(Series *series) {
    free(series->points);
    free(series->change_points);
    *series = (Series){0};
}

void history_release(History *history) {
    for (size_t i = 0; i < history->series_count; i++)
        series_release(&history->series[i]);
    free(history->series);
    free(history->sources);
    free(history->versions);
    free(history->marks);
    string_table_release(&history->texts);
    string_table_release(&history->ids);
    *history = (History){0};
}
