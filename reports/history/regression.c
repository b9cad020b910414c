/* Groups the history's changes into regressions. */
#include "reports/history/regression.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/history/report.h"

/* The rate of the prompt and the time to the first token are one measurement, and the time is the plainer. */
static double rank_of(const SeriesChange *change) {
    double size = fabs(change_point_slowdown(change->series, change->change_point).pct);
    return change->series->metric == METRIC_PROMPT_TPS ? size / 2 : size;
}

static int worst_first(const void *a, const void *b) {
    const SeriesChange *first = a, *second = b;
    if (islessgreater(rank_of(first), rank_of(second)))
        return rank_of(first) < rank_of(second) ? 1 : -1;
    if (first->series != second->series)
        return first->series < second->series ? -1 : 1;
    return (first->change_point > second->change_point) - (first->change_point < second->change_point);
}

static SeriesChange *list_changes(const History *history, ChangeStatus status, size_t *count) {
    SeriesChange *changes = NULL;
    for (const Series *series = history->series; series < history->series + history->series_count; series++)
        for (size_t i = 0; i < series->change_point_count; i++)
            if (change_point_has_status(&series->change_points[i], status))
                *PUSH(changes, *count) = (SeriesChange){series, &series->change_points[i]};
    if (changes)
        qsort(changes, *count, sizeof *changes, worst_first);
    return changes;
}

size_t history_open_regressions(const History *history) {
    size_t count = 0;
    free(list_changes(history, CHANGE_OPEN, &count));
    return count;
}

/* One commit usually shows in several series, and a noisy one may put it a few points off. */
static bool is_same_event(const History *history, const SeriesChange *worst, const SeriesChange *other) {
    if (worst->change_point->cause != other->change_point->cause || worst->series == other->series)
        return false;
    size_t place = history_place(history, worst->series, worst->change_point->index);
    ChangeRange range = change_point_range(history, other->series, other->change_point);
    return place == history_place(history, other->series, other->change_point->index) ||
           (worst->series->target == other->series->target && place > range.good->place &&
            place <= range.bad->place);
}

/* A doubtful change joins an open regression of the same event, which has settled the doubt about that. */
static void add_changes(Regressions *regressions, const History *history, ChangeStatus status) {
    size_t count = 0;
    SeriesChange *changes = list_changes(history, status, &count);
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < regressions->count &&
               !is_same_event(history, regressions->items[at].changes, &changes[i]))
            at++;
        if (at == regressions->count)
            PUSH(regressions->items, regressions->count)->status = status;
        Regression *regression = &regressions->items[at];
        *PUSH(regression->changes, regression->change_count) = changes[i];
    }
    free(changes);
}

void regressions_find(Report *report) {
    add_changes(&report->regressions, report->history, CHANGE_OPEN);
    add_changes(&report->regressions, report->history, CHANGE_DOUBTFUL);
    if (report->regressions.count)
        regressions_add_evidence(report);
}

size_t regressions_count(const Regressions *regressions, ChangeStatus status) {
    size_t count = 0;
    for (size_t i = 0; i < regressions->count; i++)
        count += regressions->items[i].status == status;
    return count;
}

char *regression_anchor(const Regressions *regressions, const Regression *regression) {
    size_t index = (size_t)(regression - regressions->items);
    return index < MOST_REGRESSIONS ? xprintf("regression-%zu", index + 1) : NULL;
}

char *regression_headline(const History *history, const Regression *regression) {
    const Series *series = regression->changes->series;
    Change change = change_point_change(series, regression->changes->change_point);
    char *case_text = series_case_text(history, series), *text = change_headline(change, case_text);
    free(case_text);
    return text;
}

void regressions_release(Regressions *regressions) {
    for (size_t i = 0; i < regressions->count; i++) {
        Regression *regression = &regressions->items[i];
        for (size_t j = 0; j < regression->culprit_count; j++)
            free(regression->culprits[j].run_id);
        free(regression->culprits);
        free(regression->changes);
    }
    free(regressions->items);
    sql_rows_release(&regressions->bisections);
    sql_rows_release(&regressions->comparisons);
    cJSON_Delete(regressions->results);
    *regressions = (Regressions){0};
}
