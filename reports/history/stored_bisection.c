/* The card of a stored bisection: its culprits, a chart of its steps, and a table of them. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"
#include "results/record/bisection.h"

/* The version's place in the history's order of versions, or NOT_IN_TABLE. */
static size_t place_of(const History *history, const SqlRow *step, const char *side) {
    return string_table_find(&history->ids, column_text(step, side));
}

/* The largest slowdown that any step found in the row of `step`. It stands for that row's whole loss. */
static double largest_loss_pct(const SqlRows *steps, const SqlRow *step) {
    double largest = 0;
    for (const SqlRow *each = steps->items; each < steps->items + steps->count; each++)
        if (text_equal(column_text(each, "case_name"), column_text(step, "case_name")) &&
            text_equal(column_text(each, "metric"), column_text(step, "metric")))
            largest = fmax(largest, column_number(each, "slowdown_pct"));
    return largest;
}

/* Within a submodule or dependency, the stored version ends in PATH=COMMIT, and that commit is the one shown.
 */
static char *step_version_name(const History *history, const char *version) {
    const char *pin = strrchr(version, '=');
    return version_name(history, pin ? pin + 1 : version);
}

static char *step_name(const History *history, const SqlRow *step) {
    char *base = step_version_name(history, column_text(step, "base")),
         *head = step_version_name(history, column_text(step, "head"));
    char *name = xprintf("%zu. %s \u2192 %s", column_count(step, "step_no") + 1, base, head);
    free(head);
    free(base);
    return name;
}

static Change step_change(const SqlRow *step) {
    return change_of_slowdown(stored_metric(step), *column_text(step, "broken") ? (Slowdown){NAN, NAN, NAN}
                                                                                : stored_slowdown(step));
}

/* Draws the steps that found a large part of the loss, or else the others. */
static void add_ranges(Chart *chart, const History *history, const SqlRows *steps, size_t origin,
                       bool slower) {
    chart_add_layer(chart, LAYER_RANGES, slower ? "a quarter of the loss or more" : "less, or broken");
    for (size_t i = 0; i < steps->count; i++) {
        const SqlRow *step = &steps->items[i];
        size_t base = place_of(history, step, "base"), head = place_of(history, step, "head");
        bool is_slower = column_number(step, "slowdown_pct") > largest_loss_pct(steps, step) / 4;
        if (base == NOT_IN_TABLE || head == NOT_IN_TABLE || is_slower != slower)
            continue;
        double from = (double)(base - origin), to = (double)(head - origin);
        PointTip tip = {.label = step_name(history, step), .value = change_size_text(step_change(step))};
        chart_add_point(chart,
                        (ChartPoint){(from + to) / 2, column_number(step, "step_no") + 1, from, to, tip});
    }
}

/* A step compares two versions, and is drawn as the range of commits between them. */
static void add_range_chart(Page *page, const History *history, const SqlRows *steps) {
    Chart *chart =
        chart_new(xstrdup("The versions that each step spanned"), "versions after the good end", "step");
    chart->steps_down = true;
    size_t origin = SIZE_MAX;
    for (size_t i = 0; i < steps->count; i++)
        origin = MIN(origin, MIN(place_of(history, &steps->items[i], "base"),
                                 place_of(history, &steps->items[i], "head")));
    add_ranges(chart, history, steps, origin, true);
    add_ranges(chart, history, steps, origin, false);
    page_add_chart(page, chart);
}

static void add_steps(Page *page, const History *history, const SqlRows *steps) {
    static const char *const HEADINGS[] = {"step", "row", "verdict", "measured in this step", "likely", NULL};
    page_open_group(page, GROUP_FOLD, xprintf("The steps (%zu)", steps->count));
    add_range_chart(page, history, steps);
    Strings *cells = page_add_table(page, HEADINGS, 3);
    for (const SqlRow *step = steps->items; step < steps->items + steps->count; step++) {
        const char *broken = column_text(step, "broken");
        strings_adopt(cells, step_name(history, step));
        page_link(page, range_url(history, column_text(step, "base"), column_text(step, "head")));
        strings_adopt(cells, *broken ? xstrdup("")
                                     : xprintf("%s: %s", column_text(step, "case_name"),
                                               metric_plain_name(stored_metric(step))));
        strings_adopt(cells,
                      *broken ? xprintf("%s is broken", broken) : xstrdup(column_text(step, "verdict")));
        strings_adopt(cells, change_size_text(step_change(step)));
        strings_adopt(cells, change_interval_text(step_change(step)));
    }
    page_close_group(page);
}

/* The regression whose card has this culprit, or NULL. */
static const Regression *card_of(const Regressions *regressions, const cJSON *culprit) {
    for (size_t i = 0; i < regressions->count; i++)
        for (size_t j = 0; j < regressions->items[i].culprit_count; j++)
            if (text_equal(json_text(regressions->items[i].culprits[j].json, "commit"),
                           json_text(culprit, "commit")))
                return &regressions->items[i];
    return NULL;
}

/* A culprit that has a card only leads to it, so that the page gives its regression one size. Adds the runs
 * whose profiles belong here to `runs`. */
static void add_culprit(Report *report, const cJSON *culprit, const SqlRows *steps, Strings *runs) {
    Page *page = report->page;
    const Regression *card = card_of(&report->regressions, culprit);
    char *size = culprit_size_text(culprit, report->scope.cases);
    if (!size && report->scope.cases)
        return;
    page_add_fact(page, "Culprit", culprit_text(report->history, culprit));
    page_link(page, culprit_url(report->history, culprit));
    if (card) {
        page_add_fact(page, "Regression", regression_headline(report->history, card));
        page_mark_cell(page)->anchor = regression_anchor(&report->regressions, card);
        free(size);
        return;
    }
    if (size)
        page_add_fact(page, "Size", size);
    const char *run_id = culprit_run(culprit, steps);
    if (run_id) {
        add_cause_facts(report, run_id);
        strings_add(runs, run_id);
    }
}

static void add_outcome(Page *page, const cJSON *result) {
    const char *verdict = json_text(result, "verdict"), *unsettled = culprit_kind_name(CULPRIT_UNSETTLED);
    const cJSON *settled = json_first_item(result, "culprits");
    while (settled && text_equal(json_text(settled, "kind"), unsettled))
        settled = settled->next;
    if (!result)
        page_add_badge(page, "not finished", TONE_DOUBT);
    else if (settled)
        page_add_badge(page, json_flag(result, "gain", false) ? "found a gain" : "found a culprit",
                       TONE_PLAIN);
    else if (json_first_item(result, "culprits"))
        page_add_badge(page, unsettled, TONE_DOUBT);
    else if (text_equal(verdict, verdict_name(VERDICT_UNSURE)))
        page_add_badge(page, verdict, TONE_DOUBT);
    else
        page_add_badge(page, "found nothing", TONE_PLAIN);
}

static void add_title(Report *report, const SqlRow *bisection, const cJSON *result, const SqlRows *steps) {
    const char *target = column_text(bisection, "target");
    char *good = version_name(report->history, column_text(bisection, "good")),
         *bad = version_name(report->history, column_text(bisection, "bad"));
    Strings *lines = page_open_group(report->page, GROUP_CARD, xprintf("From %s to %s", good, bad));
    add_outcome(report->page, result);
    strings_adopt(lines,
                  xprintf("%s%s%.10s", target, *target ? ", on " : "", column_text(bisection, "started")));
    for (size_t i = 0; i < steps->count; i++) {
        const SqlRow *step = &steps->items[i];
        if (!*column_text(step, "broken"))
            page_add_topic(report->page,
                           (PageTopic){target, column_text(step, "case_name"), stored_metric(step)});
    }
    if (steps->count && column_text_or_null(steps->items, "run_id"))
        report_note_run(report, column_text(steps->items, "run_id"));
    free(bad);
    free(good);
}

static void add_bisection(Report *report, const SqlRow *bisection) {
    const char *text = column_text(bisection, "result");
    cJSON *result = json_parse(text, strlen(text));
    SqlRows steps = report_rows(
        report, "bisection_steps",
        (ReportScope){.bisection_id = column_text(bisection, "id"), .cases = report->scope.cases});
    add_title(report, bisection, result, &steps);
    Strings runs = {0};
    for (const cJSON *culprit = json_first_item(result, "culprits"); culprit; culprit = culprit->next)
        add_culprit(report, culprit, &steps, &runs);
    for (size_t i = 0; i < runs.count; i++) {
        PairedProfile profile = read_profile(report, runs.items[i]);
        add_profile(report, runs.items[i], &profile);
        paired_profile_release(&profile);
    }
    if (steps.count)
        add_steps(report->page, report->history, &steps);
    page_close_group(report->page);
    strings_release(&runs);
    sql_rows_release(&steps);
    cJSON_Delete(result);
}

void section_bisections(Report *report) {
    SqlRows rows = report_latest(report, "bisections", "Bisections");
    for (size_t i = 0; i < MIN(rows.count, report->limit); i++)
        add_bisection(report, &rows.items[i]);
    sql_rows_release(&rows);
}
