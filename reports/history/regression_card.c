/* The card of each regression: its size, its place in the history, its culprit, its cause, and what is left
 * to do. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"

enum { MOST_OTHER_SERIES = 8 };

static char *certainty_text(const Regression *regression, Change change) {
    CheckOutcome outcome = regression->changes->change_point->check.outcome;
    char *interval = change_interval_text(change);
    Strings parts = {0};
    if (isfinite(change.slowdown.low + change.slowdown.high) && !text_equal(interval, "-"))
        strings_adopt(&parts, xprintf("likely %s", interval));
    if (outcome == CHECK_CONFIRMED)
        strings_add(&parts, "confirmed by a paired comparison");
    else if (regression->status == CHANGE_DOUBTFUL)
        strings_add(&parts, "doubtful, since noise that wanders could have made it");
    else
        strings_add(&parts, "from the history's points");
    if (outcome == CHECK_UNSURE)
        strings_add(&parts, "a paired comparison was too noisy to tell");
    char *text = strings_join(&parts, "; ");
    strings_release(&parts);
    free(interval);
    return text;
}

/* The regression has one size, so a culprit's own is given only where several share it. */
static void add_culprit_facts(Report *report, const Regression *regression, const cJSON *culprit) {
    Page *page = report->page;
    page_add_fact(page, "Culprit", culprit_text(report->history, culprit));
    page_link(page, culprit_url(report->history, culprit));
    char *size = regression->culprit_count > 1 ? culprit_size_text(culprit, report->scope.cases) : NULL;
    if (size)
        page_add_fact(page, "Its part", size);
}

static const char *evidence_run(const Regression *regression, size_t index) {
    if (regression->culprit_count)
        return regression->culprits[index].run_id;
    return regression->comparison ? column_text(regression->comparison, "id") : NULL;
}

static size_t evidence_count(const Regression *regression) {
    return MAX(regression->culprit_count, 1);
}

/* Fills in `profiles`, which has an item for each piece of evidence. */
static void add_evidence_facts(Report *report, const Regression *regression, PairedProfile *profiles) {
    for (size_t i = 0; i < evidence_count(regression); i++) {
        if (regression->culprit_count)
            add_culprit_facts(report, regression, regression->culprits[i].json);
        const char *run_id = evidence_run(regression, i);
        if (!run_id)
            continue;
        profiles[i] = read_profile(report, run_id);
        page_add_where(report->page, &profiles[i]);
        add_cause_facts(report, run_id);
    }
}

/* What is left to do, and the command for it or NULL. */
typedef struct {
    char *what, *command;
} NextStep;

/* A bisection of releases says itself how to search on between two neighbours. */
static NextStep step_after_bisection(const History *history, const Regression *regression) {
    const SeriesChange *worst = regression->changes;
    for (size_t i = 0; i < regression->culprit_count; i++) {
        const cJSON *culprit = regression->culprits[i].json, *next = json_first_item(culprit, "next");
        if (json_text(next, "into") && json_text(next, "command"))
            return (NextStep){xprintf("go on into %s", json_text(next, "into")),
                              xstrdup(json_text(next, "command"))};
        if (text_equal(json_text(culprit, "kind"), "unsettled"))
            return (NextStep){xstrdup("noise kept the bisection from ending, so give it a larger --budget"),
                              change_point_bisect_command(history, worst->series, worst->change_point)};
    }
    return (NextStep){0};
}

static NextStep next_step(const History *history, const Regression *regression) {
    if (regression->culprit_count)
        return step_after_bisection(history, regression);
    const Series *series = regression->changes->series;
    const ChangePoint *change_point = regression->changes->change_point;
    bool is_doubtful = regression->status == CHANGE_DOUBTFUL;
    ChangeRange range = change_point_range(history, series, change_point);
    bool are_neighbours = range.is_counted && range.versions == 1;
    if (are_neighbours && regression->comparison && !is_doubtful)
        return (NextStep){0};
    char *command = are_neighbours ? change_point_compare_command(history, series, change_point)
                                   : change_point_bisect_command(history, series, change_point);
    if (!command)
        return (NextStep){xstrdup(is_doubtful ? "more points will settle it" : NULL), NULL};
    if (is_doubtful)
        return (NextStep){
            xprintf("settle it with a paired comparison%s",
                    change_point->check.outcome == CHECK_UNSURE ? ", given a larger --budget" : ""),
            command};
    return (NextStep){
        xstrdup(are_neighbours ? "look for the cause, and the functions that grew" : "find the culprit"),
        command};
}

static void add_next_step(Page *page, NextStep next) {
    if (next.what)
        page_add_fact(page, "Next", next.what);
    if (next.command)
        strings_adopt(page_add_block(page, BLOCK_CODE, 0, 0), next.command);
}

static void add_other_series(Report *report, const Regression *regression) {
    size_t others = regression->change_count - 1;
    if (!others)
        return;
    Strings *cells =
        page_add_table(report->page, (const char *const[]){"also in", "change", "values", "likely", NULL}, 2);
    for (size_t i = 1; i <= MIN(others, MOST_OTHER_SERIES); i++) {
        const SeriesChange *each = &regression->changes[i];
        bool is_doubtful = each->change_point->status == CHANGE_DOUBTFUL;
        char *title = series_title(report->history, each->series);
        strings_adopt(cells, xprintf("%s%s", title,
                                     each->change_point->status != regression->status ? " (doubtful)" : ""));
        page_mark_cell(report->page)->anchor = series_anchor(report, each->series);
        page_add_change(report->page, change_point_change(each->series, each->change_point),
                        is_doubtful ? TONE_DOUBT : TONE_BAD, NAN);
        free(title);
    }
    if (others > MOST_OTHER_SERIES)
        report_add_line(report, xprintf("It shows in %zu more series.", others - MOST_OTHER_SERIES));
}

static void add_title(Report *report, const Regression *regression) {
    Page *page = report->page;
    const History *history = report->history;
    const Series *series = regression->changes->series;
    const ChangePoint *change_point = regression->changes->change_point;
    page_open_group(page, GROUP_CARD, regression_headline(history, regression));
    page_set_anchor(page, regression_anchor(&report->regressions, regression));
    for (size_t i = 0; i < regression->change_count; i++)
        page_add_topic(page, series_topic(regression->changes[i].series));
    if (!report->is_brief)
        page_add_badge(page, change_status_name(regression->status),
                       regression->status == CHANGE_OPEN ? TONE_BAD : TONE_DOUBT);
    page_add_fact(page, "Target", series_target_text(history, series));
    page_add_fact(page, "Size", certainty_text(regression, change_point_change(series, change_point)));
    page_add_fact(page, "When", change_point_step_text(history, series, change_point));
    page_link(page, change_point_url(history, series, change_point));
}

static void add_card(Report *report, const Regression *regression) {
    PairedProfile *profiles = xcalloc(evidence_count(regression), sizeof *profiles);
    add_title(report, regression);
    add_evidence_facts(report, regression, profiles);
    add_next_step(report->page, next_step(report->history, regression));
    if (!report->is_brief)
        add_step_chart(report, regression->changes->series, regression->changes->change_point);
    add_other_series(report, regression);
    for (size_t i = 0; i < evidence_count(regression); i++) {
        if (!report->is_brief && evidence_run(regression, i))
            add_profile(report, evidence_run(regression, i), &profiles[i]);
        paired_profile_release(&profiles[i]);
    }
    page_close_group(report->page);
    free(profiles);
}

void section_regressions(Report *report, ChangeStatus status) {
    const Regressions *regressions = &report->regressions;
    size_t count = regressions_count(regressions, status), shown = 0;
    if (count)
        report_add_heading(report, status == CHANGE_OPEN ? "Open regressions" : "Doubtful changes");
    for (size_t i = 0; i < MIN(regressions->count, MOST_REGRESSIONS); i++)
        if (regressions->items[i].status == status) {
            add_card(report, &regressions->items[i]);
            shown++;
        }
    if (shown < count)
        report_add_line(report, xprintf("%zu smaller ones are left out; narrow the period or the series.",
                                        count - shown));
}
