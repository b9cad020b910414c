#include "results/record/history.h"

#include <stdlib.h>

/* The aim is that 1% of unchanged histories fail a job. This is less, since real noise has heavier tails than
 * the test assumes. */
#define FALSE_CHANGE_CHANCE 0.003

double series_figure(const Series *series, size_t index) {
    const SeriesPoint *point = &series->points[index];
    bool is_unscaled = point->measured == 0 || (OUTPUT_METRICS & METRIC_BIT(series->metric));
    return series->origin && is_unscaled ? point->measured : point->value;
}

double series_latest(const Series *series) {
    return series_figure(series, series->end - 1);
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

Slowdown series_slowdown(const Series *series, Slowdown change) {
    bool is_rate = series->metric < METRIC_COUNT && METRICS[series->metric].direction == HIGHER_IS_BETTER;
    return is_rate ? slowdown_inverse(change) : change;
}

Slowdown change_point_slowdown(const Series *series, const ChangePoint *change_point) {
    return series_slowdown(series, change_point->change);
}

bool history_is_beyond_noise(const History *history, double noise_chance) {
    return noise_chance * (double)history->series_count <= FALSE_CHANGE_CHANCE;
}

size_t history_doubtful_changes(const History *history) {
    size_t count = 0;
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (size_t i = 0; i < series->change_point_count; i++)
            count += series->change_points[i].status == CHANGE_DOUBTFUL;
    return count;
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
    free(history->comparisons);
    string_table_release(&history->texts);
    string_table_release(&history->ids);
    *history = (History){0};
}
