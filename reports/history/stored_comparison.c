/* A stored comparison in the report: its causes, its gated rows, and charts of its pairs. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/latest_runs.h"
#include "reports/render/wording.h"
#include "results/store/stored_pairs.h"

enum { MOST_DOTS = 150, MOST_PAIR_CHARTS = 6 };
/* An interval that reaches this far would flatten the rest of its chart, so its upper half is not drawn. */
#define HIGHEST_DRAWN_PCT 1000

/* If there are too many pairs to draw, each dot stands for a stretch of them. It shows the pair that is
 * farthest from the estimate, so that no stall is hidden. */
static void add_dots(Chart *chart, const PairSlowdowns *pairs, double estimate_pct) {
    size_t dots = MIN(pairs->count, MOST_DOTS);
    chart_add_layer(chart, LAYER_DOTS, dots < pairs->count ? "the farthest pairs" : "pair");
    for (size_t dot = 0; dot < dots; dot++) {
        size_t farthest = dot * pairs->count / dots, end = (dot + 1) * pairs->count / dots;
        for (size_t i = farthest; i < end; i++)
            if (fabs(pairs->pct[i] - estimate_pct) > fabs(pairs->pct[farthest] - estimate_pct))
                farthest = i;
        chart_add_point(chart, (double)farthest + 1, pairs->pct[farthest], NAN, NAN);
    }
}

/* Adds a layer that shows the slowdown across the whole chart. */
static void add_level(Chart *chart, LayerKind kind, const char *title, Slowdown slowdown, size_t pair_count) {
    double high = slowdown.high < HIGHEST_DRAWN_PCT ? slowdown.high : NAN;
    chart_add_layer(chart, kind, title);
    chart_add_point(chart, 0, slowdown.pct, slowdown.low, high);
    chart_add_point(chart, (double)pair_count + 1, slowdown.pct, slowdown.low, high);
}

static bool add_pair_chart(Page *page, Store *store, const char *run_id, const SqlRow *row, Error *err) {
    Metric metric;
    Error unknown;
    if (!metric_parse(column_text(row, "metric"), &metric, &unknown))
        return true;
    PairSlowdowns pairs;
    bool ok = stored_pairs_read(store, run_id, column_count(row, "case_no"), metric, &pairs, err);
    if (pairs.count) {
        Slowdown slowdown = stored_slowdown(row);
        char *title = xprintf("%s %s: %zu %s pairs", column_text(row, "case_name"), METRICS[metric].name,
                              pairs.count, column_text(row, "pairing"));
        Chart *chart = chart_new(title, "pair", "slowdown, percent");
        add_dots(chart, &pairs, slowdown.pct);
        add_level(chart, LAYER_BAND, NULL, slowdown, pairs.count);
        add_level(chart, LAYER_LINE, "estimate", slowdown, pairs.count);
        page_add_chart(page, chart);
    }
    free(pairs.pct);
    return ok;
}

/* Charts the rows whose verdict is "same", or else all the others, until `*charted` reaches the limit. */
static bool add_pair_charts(Page *page, Store *store, const char *run_id, const SqlRows *rows, bool same,
                            size_t *charted, Error *err) {
    for (size_t i = 0; i < rows->count && *charted < MOST_PAIR_CHARTS; i++) {
        if (text_equal(column_text(&rows->items[i], "verdict"), "same") != same)
            continue;
        ++*charted;
        if (!add_pair_chart(page, store, run_id, &rows->items[i], err))
            return false;
    }
    return true;
}

static bool add_causes(Strings *lines, Store *store, const char *run_id, Error *err) {
    SqlRows rows = {0};
    bool ok = report_query_causes(store, run_id, &rows, err);
    for (size_t i = 0; i < rows.count; i++) {
        const SqlRow *row = &rows.items[i];
        Finding cause = {.code = column_text(row, "code"),
                         .evidence = (char *)column_text(row, "evidence"),
                         .remedy = (char *)column_text(row, "remedy"),
                         .is_cause = true,
                         .proven = column_flag(row, "proven"),
                         .cost_pct = column_number(row, "cost_pct"),
                         .share = share_of(column_text(row, "case_name"), column_text(row, "metric"),
                                           column_number(row, "share_pct"),
                                           column_number(row, "unexplained_pct"))};
        strings_adopt(lines, finding_text(&cause));
    }
    sql_rows_release(&rows);
    return ok;
}

static void add_side(Page *page, Strings *lines, const History *history, size_t side, const char *label,
                     const char *commit) {
    strings_adopt(lines, xprintf("%s: %s%s%.10s", side_name(side), label, *commit ? ", at " : "", commit));
    page_link(page, version_url(history, commit));
}

static void add_row_table(Page *page, const SqlRows *rows) {
    static const char *const HEADINGS[] = {"case",     "metric", "verdict", "slowdown",
                                           "interval", "pairs",  NULL};
    Strings *cells = page_add_table(page, HEADINGS, 3);
    for (const SqlRow *row = rows->items; row < rows->items + rows->count; row++) {
        strings_add(cells, column_text(row, "case_name"));
        strings_add(cells, column_text(row, "metric"));
        strings_add(cells, column_text(row, "verdict"));
        cells_add_slowdown(cells, stored_slowdown(row));
        strings_add(cells, column_text(row, "pairs"));
    }
}

bool stored_comparison_add(Page *page, Store *store, const History *history, const SqlRow *run, Error *err) {
    const char *run_id = column_text(run, "id");
    Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(lines, xprintf("%s: %s of %.10s, run %.8s", column_text(run, "outcome"),
                                 column_text(run, "command"), column_text(run, "started"), run_id));
    add_side(page, lines, history, BASE, column_text(run, "base"), column_text(run, "base_commit"));
    add_side(page, lines, history, HEAD, column_text(run, "head"), column_text(run, "head_commit"));
    SqlRows rows = {0};
    bool ok = add_causes(lines, store, run_id, err) && report_query_gated_rows(store, run_id, &rows, err);
    if (rows.count)
        add_row_table(page, &rows);
    ok = ok && stored_profile_add(page, store, run_id, err);
    /* The rows that changed get their charts first. */
    size_t charted = 0;
    ok = ok && add_pair_charts(page, store, run_id, &rows, false, &charted, err) &&
         add_pair_charts(page, store, run_id, &rows, true, &charted, err);
    sql_rows_release(&rows);
    return ok;
}
