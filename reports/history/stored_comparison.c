/* The card of a stored comparison: its worst row, its causes, its other rows, and charts of its pairs. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"
#include "reports/run/guard_wording.h"
#include "results/store/stored_pairs.h"

enum { MOST_DOTS = 80, MOST_PAIR_CHARTS = 4 };
/* An interval that reaches this far would flatten the rest of its chart, so its upper half is not drawn. */
#define HIGHEST_DRAWN_PCT 1000

static Change change_of_row(const SqlRow *row) {
    return change_of(stored_metric(row), stored_slowdown(row), column_number(row, "base"),
                     column_number(row, "head"), column_number(row, "base_cost"));
}

static bool has_moved(const SqlRow *row) {
    return column_flag(row, "gated") && stored_verdict(row, "verdict") != VERDICT_SAME;
}

/* `row` may be NULL. */
static const char *verdict_word(const SqlRow *row, Verdict verdict) {
    return row ? change_verdict_name(stored_metric(row), verdict) : verdict_name(verdict);
}

/* `row` is NULL for the comparison as a whole. */
static void add_topics(Page *page, const SqlRow *run, const SqlRow *row) {
    const char *case_name = row ? column_text(row, "case_name") : NULL;
    Metric metric = row ? stored_metric(row) : METRIC_COUNT;
    page_add_topic(page, (PageTopic){column_text(run, "base_target"), case_name, metric});
    page_add_topic(page, (PageTopic){column_text(run, "head_target"), case_name, metric});
}

static double ratio_of(double pct) {
    return 1 + pct / 100;
}

/* If there are too many pairs to draw, each dot stands for a stretch of them. It shows the pair that is
 * farthest from the estimate, so that no stall is hidden. */
static void add_dots(Chart *chart, const PairSlowdowns *pairs, Change change) {
    size_t dots = MIN(pairs->count, MOST_DOTS);
    chart_add_layer(chart, LAYER_DOTS, dots < pairs->count ? "the farthest pairs" : "pair");
    for (size_t dot = 0; dot < dots; dot++) {
        size_t farthest = dot * pairs->count / dots, end = (dot + 1) * pairs->count / dots;
        for (size_t i = farthest; i < end; i++)
            if (fabs(pairs->pct[i] - change.slowdown.pct) > fabs(pairs->pct[farthest] - change.slowdown.pct))
                farthest = i;
        double pct = pairs->pct[farthest];
        PointTip tip = {.label = xprintf("pair %zu", farthest + 1),
                        .value =
                            change_size_text(change_of_slowdown(change.metric, (Slowdown){pct, NAN, NAN}))};
        chart_add_point(chart, (ChartPoint){(double)farthest + 1, ratio_of(pct), NAN, NAN, tip});
    }
}

/* Adds a layer that shows the slowdown across the whole chart. */
static void add_level(Chart *chart, LayerKind kind, const char *title, Slowdown slowdown, size_t pair_count) {
    ChartPoint point = {.x = 0.5,
                        .y = ratio_of(slowdown.pct),
                        .low = ratio_of(slowdown.low),
                        .high = slowdown.high < HIGHEST_DRAWN_PCT ? ratio_of(slowdown.high) : NAN};
    chart_add_layer(chart, kind, title);
    chart_add_point(chart, point);
    point.x += (double)pair_count;
    chart_add_point(chart, point);
}

/* NULL if the row has no pairs of requests. */
static Chart *pair_chart(Report *report, const char *run_id, const SqlRow *row) {
    Change change = change_of_row(row);
    PairSlowdowns pairs = {0};
    if (!report->failed && change.metric < METRIC_COUNT)
        report->failed = !stored_pairs_read(report->store, run_id, column_count(row, "case_no"),
                                            change.metric, &pairs, report->err);
    if (!pairs.count)
        return NULL;
    char *title = xprintf("%s in %s: %zu %s pairs", metric_plain_name(change.metric),
                          column_text(row, "case_name"), pairs.count, column_text(row, "pairing"));
    Chart *chart = chart_new(capitalised(title), "pair", "head's time over base's");
    add_dots(chart, &pairs, change);
    add_level(chart, LAYER_BAND, NULL, change.slowdown, pairs.count);
    add_level(chart, LAYER_LINE, "estimate", change.slowdown, pairs.count);
    free(pairs.pct);
    return chart;
}

static void add_pair_charts(Report *report, const SqlRow *run, const SqlRows *rows) {
    size_t charted = 0;
    for (size_t i = 0; i < rows->count && charted < MOST_PAIR_CHARTS; i++) {
        const SqlRow *row = &rows->items[i];
        Chart *chart = column_flag(row, "gated") ? pair_chart(report, column_text(run, "id"), row) : NULL;
        if (!chart)
            continue;
        if (!charted++)
            page_open_group(report->page, GROUP_FOLD, xstrdup("The single pairs of requests"));
        page_add_chart(report->page, chart);
        add_topics(report->page, run, row);
    }
    if (charted)
        page_close_group(report->page);
}

static void add_row_table(Page *page, const SqlRow *run, const SqlRow *rows, size_t count) {
    static const char *const HEADINGS[] = {"row",    "verdict",   "change", "base \u2192 head",
                                           "likely", "threshold", "pairs",  NULL};
    Strings *cells = page_add_table(page, HEADINGS, 3);
    double widest_pct = 0;
    for (size_t i = 0; i < count; i++)
        widest_pct = fmax(widest_pct, column_number(&rows[i], "slowdown_pct"));
    for (const SqlRow *row = rows; row < rows + count; row++) {
        bool is_gated = column_flag(row, "gated");
        Tone tone = is_gated ? verdict_tone(stored_verdict(row, "verdict")) : TONE_PLAIN;
        strings_adopt(
            cells, xprintf("%s: %s", column_text(row, "case_name"), metric_plain_name(stored_metric(row))));
        add_topics(page, run, row);
        page_add_badge(page, is_gated ? verdict_word(row, stored_verdict(row, "verdict")) : "not gated",
                       tone);
        page_add_change(page, change_of_row(row), has_moved(row) ? tone : TONE_PLAIN, widest_pct);
        strings_adopt(cells, change_threshold_text(change_of_row(row), column_number(row, "threshold_pct")));
        strings_add(cells, column_text(row, "pairs"));
    }
}

/* The rows that moved come first. */
static void add_rows(Page *page, const SqlRow *run, const SqlRows *rows) {
    size_t moved = 0;
    while (moved < rows->count && has_moved(&rows->items[moved]))
        moved++;
    if (moved)
        add_row_table(page, run, rows->items, moved);
    if (moved == rows->count)
        return;
    page_open_group(page, GROUP_FOLD,
                    xprintf("%s (%zu)", moved ? "The other rows" : "The rows", rows->count - moved));
    add_row_table(page, run, rows->items + moved, rows->count - moved);
    page_close_group(page);
}

static void add_side(Report *report, const char *side, const char *label, const char *commit, bool is_dirty) {
    bool names_commit = strlen(label) >= 7 && text_after(commit, label);
    page_add_fact(report->page, side,
                  xprintf("%s%s%.10s%s", label, *commit && !names_commit ? ", at " : "",
                          names_commit ? "" : commit, is_dirty ? ", with uncommitted changes" : ""));
    page_link(report->page, version_url(report->history, commit));
}

/* The first row is the worst. With --case, the run's own verdict may rest on rows that are not shown. */
static void add_title(Report *report, const SqlRow *run, const SqlRows *rows) {
    const SqlRow *worst = rows->count && column_flag(rows->items, "gated") ? rows->items : NULL;
    const char *outcome = column_text(run, "outcome");
    bool is_finished = text_equal(outcome, verdict_name(stored_verdict(run, "outcome")));
    Verdict verdict =
        worst && report->scope.cases ? stored_verdict(worst, "verdict") : stored_verdict(run, "outcome");
    char *title;
    if (worst && has_moved(worst) && stored_verdict(worst, "verdict") == VERDICT_UNSURE)
        title = xprintf("A slowdown of %s in %s is not ruled out", metric_plain_name(stored_metric(worst)),
                        column_text(worst, "case_name"));
    else if (worst && has_moved(worst))
        title = change_headline(change_of_row(worst), column_text(worst, "case_name"));
    else
        title = xstrdup(is_finished && verdict == VERDICT_SAME ? "Nothing that was checked is slower"
                                                               : "No verdict");
    page_open_group(report->page, GROUP_CARD, title);
    page_add_badge(report->page, is_finished ? verdict_word(worst, verdict) : outcome,
                   is_finished ? verdict_tone(verdict) : TONE_DOUBT);
    if (!rows->count)
        add_topics(report->page, run, NULL);
}

/* The store has neither the replies side by side nor the advice. */
static void add_live_facts(Page *page, const GateResult *live) {
    char *excerpt = excerpt_text(live->excerpts, true);
    if (excerpt)
        page_add_fact(page, "Output", excerpt);
    if (*live->advice)
        page_add_fact(page, "Next", xstrdup(live->advice));
}

void add_comparison_card(Report *report, const SqlRow *run, const GateResult *live) {
    const char *run_id = column_text(run, "id");
    SqlRows rows = report_rows(report, "compared_rows", report_scope_of_run(report, run_id));
    PairedProfile profile = read_profile(report, run_id);
    add_title(report, run, &rows);
    report_name_run(report, run);
    add_side(report, "Base", column_text(run, "base"), column_text(run, "base_commit"),
             column_flag(run, "base_dirty"));
    add_side(report, "Head", column_text(run, "head"), column_text(run, "head_commit"),
             column_flag(run, "head_dirty"));
    page_add_where(report->page, &profile);
    add_cause_facts(report, run_id);
    if (live)
        add_live_facts(report->page, live);
    add_rows(report->page, run, &rows);
    add_profile(report, run_id, &profile);
    add_pair_charts(report, run, &rows);
    add_warnings(report, run_id);
    page_close_group(report->page);
    paired_profile_release(&profile);
    sql_rows_release(&rows);
}

static const Regression *card_of(Report *report, const SqlRow *run) {
    for (size_t i = 0; i < MIN(report->regressions.count, MOST_REGRESSIONS); i++)
        if (regression_is_found_by(report, &report->regressions.items[i], run))
            return &report->regressions.items[i];
    return NULL;
}

/* A comparison that measured a regression again leads to that one's card, and folds its own figures away. The
 * page then gives the regression one size. */
static void add_pointer_to_card(Report *report, const SqlRow *run, const Regression *card) {
    Page *page = report->page;
    const char *run_id = column_text(run, "id");
    bool is_on_card = card->comparison && text_equal(column_text(card->comparison, "id"), run_id);
    SqlRows rows = report_rows(report, "compared_rows", report_scope_of_run(report, run_id));
    page_open_group(page, GROUP_CARD,
                    xprintf("%s against %s", column_text(run, "head"), column_text(run, "base")));
    report_name_run(report, run);
    page_add_fact(page, "Regression", regression_headline(report->history, card));
    page_mark_cell(page)->anchor = regression_anchor(&report->regressions, card);
    if (!is_on_card)
        add_cause_facts(report, run_id);
    page_open_group(page, GROUP_FOLD, xstrdup("What this run measured"));
    add_row_table(page, run, rows.items, rows.count);
    if (!is_on_card) {
        PairedProfile profile = read_profile(report, run_id);
        add_profile(report, run_id, &profile);
        paired_profile_release(&profile);
    }
    page_close_group(page);
    add_pair_charts(report, run, &rows);
    add_warnings(report, run_id);
    page_close_group(page);
    sql_rows_release(&rows);
}

void section_comparisons(Report *report) {
    SqlRows runs = report_latest(report, "comparisons", "Comparisons");
    for (size_t i = 0; i < MIN(runs.count, report->limit); i++) {
        const Regression *card = card_of(report, &runs.items[i]);
        if (card)
            add_pointer_to_card(report, &runs.items[i], card);
        else
            add_comparison_card(report, &runs.items[i], NULL);
    }
    sql_rows_release(&runs);
}
