/* Finds the stored bisection or comparison that explains each regression. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"

/* Whether a row of a comparison measured what one of the regression's series follows. Any time of a request
 * stands for the others, since a suite gates only some of them. A NULL target is any. */
static bool shares_row(const Regression *regression, const char *target, const char *case_name,
                       Metric metric) {
    for (size_t i = 0; i < regression->change_count; i++) {
        const Series *series = regression->changes[i].series;
        MetricSet both = METRIC_BIT(metric) | METRIC_BIT(series->metric);
        if ((!target || text_equal(series->target, target)) && text_equal(series->case_name, case_name) &&
            (series->metric == metric || !(both & ~REQUEST_TIMINGS)))
            return true;
    }
    return false;
}

static ChangeRange range_of(const History *history, const Regression *regression) {
    return change_point_range(history, regression->changes->series, regression->changes->change_point);
}

/* An import's target has a name that no bisection can have, so any target counts for it. */
static const char *target_to_match(const History *history, const Regression *regression, const char *target) {
    return range_of(history, regression).bad->imported ? NULL : target;
}

static bool is_culprit_of(const History *history, const Regression *regression, const char *target,
                          const cJSON *culprit) {
    /* A commit of a merged branch or of a submodule came into the history through another. */
    const char *id = json_text(culprit, json_text(culprit, "through") ? "through" : "commit");
    size_t place = string_table_find(&history->ids, id);
    ChangeRange range = range_of(history, regression);
    if (!range.versions || place <= range.good->place || place > range.bad->place)
        return false;
    for (const cJSON *row = json_first_item(culprit, "rows"); row; row = row->next)
        if (shares_row(regression, target_to_match(history, regression, target), json_text(row, "case"),
                       metric_named(json_text(row, "metric"))))
            return true;
    return false;
}

const char *culprit_run(const cJSON *culprit, const SqlRows *steps) {
    const char *good = json_text(culprit, "good"), *bad = json_text(culprit, "commit");
    const SqlRow *best = NULL;
    /* Within a submodule or dependency, a step's version ends in PATH=COMMIT. */
    for (size_t i = 0; good && bad && i < steps->count; i++) {
        const SqlRow *step = &steps->items[i];
        if (text_ends_with(column_text(step, "base"), good) &&
            text_ends_with(column_text(step, "head"), bad) &&
            !text_equal(column_text(step, "verdict"), "probe") && (!best || !column_flag(best, "profiled")))
            best = step;
    }
    return best ? column_text_or_null(best, "run_id") : NULL;
}

/* How much a bisection tells about the regression: 0 for nothing, 1 for a range, and 2 for a commit. */
static int worth_of(const History *history, const Regression *regression, const SqlRow *bisection,
                    const cJSON *result) {
    int worth = 0;
    for (const cJSON *each = json_first_item(result, "culprits"); each; each = each->next)
        if (!json_flag(result, "gain", false) &&
            is_culprit_of(history, regression, column_text(bisection, "target"), each))
            worth = MAX(worth, text_equal(json_text(each, "kind"), "commit") ? 2 : 1);
    return worth;
}

static void add_culprits(Report *report, Regression *regression) {
    const SqlRow *bisection = NULL, *row = report->regressions.bisections.items;
    const cJSON *chosen = NULL;
    int best = 0;
    for (const cJSON *result = report->regressions.results->child; result; result = result->next, row++) {
        int worth = worth_of(report->history, regression, row, result);
        if (worth > best) {
            best = worth;
            bisection = row;
            chosen = result;
        }
    }
    if (!bisection)
        return;
    regression->bisection_id = column_text(bisection, "id");
    SqlRows steps =
        report_rows(report, "bisection_steps", (ReportScope){.bisection_id = regression->bisection_id});
    for (const cJSON *each = json_first_item(chosen, "culprits"); each; each = each->next)
        if (is_culprit_of(report->history, regression, column_text(bisection, "target"), each))
            *PUSH(regression->culprits, regression->culprit_count) =
                (StoredCulprit){each, xstrdup(culprit_run(each, &steps))};
    sql_rows_release(&steps);
}

/* The place of one side of a comparison. A fetched version has no commit, and only its label names it. */
static size_t place_of_side(const History *history, const char *commit, const char *label) {
    const char *at = strrchr(label, '@');
    return string_table_find(&history->ids, *commit ? commit : at ? at + 1 : label);
}

/* Whether the comparison spans some of the regression's range, and no other change of its worst series. */
static bool spans_only(const History *history, const Regression *regression, const SqlRow *run) {
    size_t base = place_of_side(history, column_text(run, "base_commit"), column_text(run, "base")),
           head = place_of_side(history, column_text(run, "head_commit"), column_text(run, "head"));
    if (head == NOT_IN_TABLE || base >= head || column_flag(run, "base_dirty") ||
        column_flag(run, "head_dirty") ||
        !text_equal(column_text(run, "base_target"), column_text(run, "head_target")))
        return false;
    const Series *series = regression->changes->series;
    for (const ChangePoint *each = series->change_points;
         each < series->change_points + series->change_point_count; each++) {
        ChangeRange range = change_point_range(history, series, each);
        bool overlaps = base < range.bad->place && head > range.good->place;
        if (each == regression->changes->change_point ? !overlaps : overlaps && each->cause == CAUSE_COMMIT)
            return false;
    }
    return true;
}

/* Whether the comparison's worst row is a regression, and one of this regression's. */
static bool found_regression(Report *report, const Regression *regression, const SqlRow *run) {
    const char *target = target_to_match(report->history, regression, column_text(run, "head_target"));
    SqlRows rows = report_rows(report, "compared_rows", report_scope_of_run(report, column_text(run, "id")));
    bool found =
        rows.count && verdict_is_regression(stored_verdict(rows.items, "verdict")) &&
        shares_row(regression, target, column_text(rows.items, "case_name"), stored_metric(rows.items));
    sql_rows_release(&rows);
    return found;
}

bool regression_is_found_by(Report *report, const Regression *regression, const SqlRow *run) {
    return spans_only(report->history, regression, run) && found_regression(report, regression, run);
}

static void add_comparison(Report *report, Regression *regression) {
    const SqlRows *runs = &report->regressions.comparisons;
    for (size_t i = 0; i < runs->count && !regression->comparison; i++)
        if (regression_is_found_by(report, regression, &runs->items[i]))
            regression->comparison = &runs->items[i];
}

/* What is known about a regression holds whenever it was found out, so the period does not apply here. */
void regressions_add_evidence(Report *report) {
    Regressions *regressions = &report->regressions;
    regressions->bisections = report_rows(report, "bisections", (ReportScope){0});
    regressions->comparisons = report_rows(report, "comparisons", (ReportScope){0});
    regressions->results = cJSON_CreateArray();
    for (size_t i = 0; i < regressions->bisections.count; i++) {
        const char *text = column_text(&regressions->bisections.items[i], "result");
        cJSON *result = json_parse(text, strlen(text));
        cJSON_AddItemToArray(regressions->results, result ? result : cJSON_CreateObject());
    }
    for (size_t i = 0; i < MIN(regressions->count, MOST_REGRESSIONS); i++) {
        add_culprits(report, &regressions->items[i]);
        if (!regressions->items[i].culprit_count)
            add_comparison(report, &regressions->items[i]);
    }
}
