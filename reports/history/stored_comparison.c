/* A stored comparison, with its causes and charts of its pairs. */
#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/latest_runs.h"
#include "reports/render/wording.h"

enum { MOST_PAIRS = 150, MOST_PAIR_CHARTS = 6 };

/* Of many pairs, the farthest from the estimate in each stretch is drawn, so that no stall is hidden. */
static bool add_pairs(Page *page, Store *store, const char *run, const Rows *rows, size_t row, Error *err) {
    Rows pairs;
    bool ok =
        details_read(store, DETAIL_PAIRS,
                     (const char *[]){run, rows_text(rows, row, 8), rows_text(rows, row, 1)}, &pairs, err);
    Slowdown slowdown = stored_slowdown(rows, row, 2);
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

bool stored_comparison_add(Page *page, Store *store, const History *history, const Rows *runs, size_t index,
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
        cells_add_slowdown(cells, stored_slowdown(&rows, row, 2));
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
