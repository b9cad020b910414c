/* The latest comparisons with their pairs, and bisections with their paths. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "reports/history.h"
#include "reports/outcome.h"
#include "reports/sections.h"
#include "results/store/details.h"

enum { MOST_PAIRS = 150, MOST_PAIR_CHARTS = 6 };

static Slowdown slowdown_at(const Rows *rows, size_t row, size_t column) {
    double high = rows_number(rows, row, column + 2);
    return (Slowdown){rows_number(rows, row, column), rows_number(rows, row, column + 1),
                      isnan(high) ? INFINITY : high};
}

static void add_slowdown(Strings *cells, Slowdown slowdown) {
    strings_adopt(cells, isnan(slowdown.pct) ? xstrdup("-") : xprintf("%+.1f%%", slowdown.pct));
    strings_adopt(cells, isnan(slowdown.low) ? xstrdup("-") : interval_text(slowdown));
}

/* Of many pairs, the farthest from the estimate in each stretch is drawn, so that no stall is hidden. */
static bool add_pairs(Page *page, Store *store, const char *run, const Rows *rows, size_t row, Error *err) {
    Rows pairs;
    bool ok =
        details_read(store, DETAIL_PAIRS,
                     (const char *[]){run, rows_text(rows, row, 8), rows_text(rows, row, 1)}, &pairs, err);
    Slowdown slowdown = slowdown_at(rows, row, 2);
    size_t count = MIN(pairs.count, MOST_PAIRS);
    if (count) {
        Chart *chart = chart_new(xprintf("%s %s: %zu %s pairs", rows_text(rows, row, 0),
                                         rows_text(rows, row, 1), pairs.count, rows_text(rows, row, 7)),
                                 "pair", "slowdown, percent");
        chart_add_layer(chart, LAYER_DOTS, count < pairs.count ? "the farthest pairs" : "pair");
        for (size_t i = 0; i < count; i++) {
            size_t farthest = i * pairs.count / count;
            for (size_t at = farthest; at < (i + 1) * pairs.count / count; at++)
                farthest = fabs(rows_number(&pairs, at, 0) - slowdown.pct) >
                                   fabs(rows_number(&pairs, farthest, 0) - slowdown.pct)
                               ? at
                               : farthest;
            chart_add_point(chart, (double)farthest + 1, rows_number(&pairs, farthest, 0), NAN, NAN);
        }
        for (size_t line = 0; line < 2; line++) {
            chart_add_layer(chart, line ? LAYER_LINE : LAYER_BAND, line ? "estimate" : NULL);
            for (size_t end = 0; end < 2; end++)
                chart_add_point(chart, end ? (double)pairs.count + 1 : 0, slowdown.pct, slowdown.low,
                                slowdown.high < 1000 ? slowdown.high : NAN);
        }
        page_add_chart(page, chart);
    }
    strings_release(&pairs.cells);
    return ok;
}

static bool add_causes(Strings *lines, Store *store, const char *run, Error *err) {
    Rows rows;
    bool ok = details_read(store, DETAIL_CAUSES, (const char *[]){run, NULL, NULL}, &rows, err);
    for (size_t row = 0; row < rows.count; row++)
        strings_adopt(lines, finding_text(&(Finding){
                                 rows_text(&rows, row, 0), (char *)rows_text(&rows, row, 1),
                                 (char *)rows_text(&rows, row, 2), true, rows_number(&rows, row, 3) > 0,
                                 .cost_pct = rows_number(&rows, row, 4)}));
    strings_release(&rows.cells);
    return ok;
}

static bool add_comparison(Page *page, Store *store, const History *history, const Rows *runs, size_t index,
                           Error *err) {
    const char *run = rows_text(runs, index, 0);
    Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(lines, xprintf("%s: %s of %.10s, run %.8s", rows_text(runs, index, 7),
                                 rows_text(runs, index, 2), rows_text(runs, index, 1), run));
    for (size_t side = BASE; side <= HEAD; side++) {
        const char *commit = rows_text(runs, index, 4 + 2 * side);
        strings_adopt(lines, xprintf("%s: %s%s%.10s", side_name(side), rows_text(runs, index, 3 + 2 * side),
                                     *commit ? ", at " : "", commit));
        page_link(page, version_url(history, commit));
    }
    Rows rows = {0};
    bool ok = add_causes(lines, store, run, err) &&
              details_read(store, DETAIL_ROWS, (const char *[]){run, NULL, NULL}, &rows, err);
    Strings *cells = rows.count ? page_add_table(page,
                                                 (const char *const[]){"case", "metric", "verdict",
                                                                       "slowdown", "interval", "pairs", NULL},
                                                 3)
                                : NULL;
    for (size_t row = 0; row < rows.count; row++) {
        strings_add(cells, rows_text(&rows, row, 0));
        strings_add(cells, rows_text(&rows, row, 1));
        strings_add(cells, rows_text(&rows, row, 5));
        add_slowdown(cells, slowdown_at(&rows, row, 2));
        strings_add(cells, rows_text(&rows, row, 6));
    }
    size_t charts = 0;
    for (int changed = 1; changed >= 0; changed--)
        for (size_t row = 0; ok && row < rows.count; row++)
            if (!text_equal(rows_text(&rows, row, 5), "same") == changed && charts++ < MOST_PAIR_CHARTS)
                ok = add_pairs(page, store, run, &rows, row, err);
    strings_release(&rows.cells);
    return ok;
}

/* A step compares two versions, and so spans the commits between them. */
static void add_path(Page *page, const History *history, const Rows *steps, const char *title) {
    Chart *chart = chart_new(xprintf("The commits that each step spanned in %s", title),
                             "commits after the good end", "step");
    chart->steps_down = true;
    size_t origin = SIZE_MAX, spans = 0;
    for (size_t row = 0; row < steps->count; row++)
        origin = MIN(origin, numbering_find(&history->ids, rows_text(steps, row, BASE)));
    for (int slower = 1; slower >= 0; slower--) {
        chart_add_layer(chart, LAYER_RANGES, slower ? "a quarter of the loss or more" : "less, or broken");
        for (size_t row = 0; row < steps->count; row++) {
            size_t base = numbering_find(&history->ids, rows_text(steps, row, BASE)),
                   head = numbering_find(&history->ids, rows_text(steps, row, HEAD));
            if (base == NOT_NUMBERED || head == NOT_NUMBERED ||
                (rows_number(steps, row, 2) > rows_number(steps, 0, 2) / 4) != slower)
                continue;
            chart_add_point(chart, 0, (double)row + 1, (double)(base - origin),
                            (double)head - (double)origin);
            spans++;
        }
    }
    if (spans)
        page_add_chart(page, chart);
    else
        chart_free(chart);
}

static void add_culprits(Page *page, Strings *lines, const History *history, const char *text) {
    cJSON *result = json_parse(text, strlen(text));
    const cJSON *culprit = NULL;
    cJSON_ArrayForEach(culprit, json_get(result, "culprits")) {
        strings_adopt(lines, outcome_culprit_text(culprit));
        page_link(page, version_url(history, json_text(culprit, "commit")));
    }
    const cJSON *finding = NULL;
    cJSON_ArrayForEach(finding, json_get(result, "findings")) {
        strings_adopt(lines, outcome_finding_text(finding));
    }
    if (lines->count == 1)
        strings_add(lines, result ? "It found no regression." : "It did not finish.");
    cJSON_Delete(result);
}

static bool add_bisection(Page *page, Store *store, const History *history, const Rows *all, size_t index,
                          Error *err) {
    char *range = xprintf("%.12s..%.12s", rows_text(all, index, 2), rows_text(all, index, 3));
    Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(lines, xprintf("%s, on %.10s", range, rows_text(all, index, 1)));
    add_culprits(page, lines, history, rows_text(all, index, 4));
    Rows steps;
    bool ok = details_read(store, DETAIL_STEPS, (const char *[]){rows_text(all, index, 0), NULL, NULL},
                           &steps, err);
    add_path(page, history, &steps, range);
    Strings *cells = steps.count ? page_add_table(page,
                                                  (const char *const[]){"step", "base", "head", "verdict",
                                                                        "slowdown", "interval", NULL},
                                                  4)
                                 : NULL;
    for (size_t row = 0; row < steps.count; row++) {
        strings_adopt(cells, xprintf("%zu", row + 1));
        for (size_t side = BASE; side <= HEAD; side++) {
            const char *version = rows_text(&steps, row, side), *pin = strrchr(version, '=');
            strings_adopt(cells, xprintf("%.10s", pin ? pin + 1 : version));
            page_link(page, version_url(history, version));
        }
        const char *broken = rows_text(&steps, row, 6);
        strings_adopt(cells, *broken ? xprintf("%s is broken", broken) : xstrdup(rows_text(&steps, row, 5)));
        add_slowdown(cells, *broken ? (Slowdown){NAN, NAN, NAN} : slowdown_at(&steps, row, 2));
    }
    strings_release(&steps.cells);
    free(range);
    return ok;
}

bool section_runs(Page *page, Store *store, const History *history, size_t limit, Error *err) {
    static const struct {
        const char *heading;
        Detail detail;
        bool (*add)(Page *, Store *, const History *, const Rows *, size_t, Error *);
    } PARTS[] = {{"Comparisons", DETAIL_COMPARISONS, add_comparison},
                 {"Bisections", DETAIL_BISECTIONS, add_bisection}};
    char most[24];
    snprintf(most, sizeof most, "%zu", limit + 1);
    bool ok = true;
    for (size_t part = 0; ok && part < COUNT_OF(PARTS); part++) {
        Rows rows;
        ok = details_read(store, PARTS[part].detail, (const char *[]){history->since, history->until, most},
                          &rows, err);
        if (rows.count)
            strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), PARTS[part].heading);
        if (rows.count > limit)
            strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0),
                          xprintf("These are the latest %zu; --limit shows more.", limit));
        for (size_t i = 0; ok && i < MIN(rows.count, limit); i++)
            ok = PARTS[part].add(page, store, history, &rows, i, err);
        strings_release(&rows.cells);
    }
    return ok;
}
