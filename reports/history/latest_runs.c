#include "reports/history/latest_runs.h"

#include <math.h>

#include "common/util/alloc.h"
#include "reports/render/wording.h"

/* An interval without an upper end is stored with NULL there. */
Slowdown stored_slowdown(const SqlRow *row) {
    return (Slowdown){column_number(row, "slowdown_pct"), column_number(row, "low"),
                      column_number_or(row, "high", INFINITY)};
}

void cells_add_slowdown(Strings *cells, Slowdown slowdown) {
    strings_adopt(cells, change_text(slowdown.pct));
    strings_adopt(cells, isnan(slowdown.low) ? xstrdup("-") : interval_text(slowdown));
}

bool section_runs(Page *page, Store *store, const History *history, size_t limit, Error *err) {
    static const struct {
        const char *heading;
        bool (*query)(Store *, ReportPeriod, size_t, SqlRows *, Error *);
        bool (*add)(Page *, Store *, const History *, const SqlRow *, Error *);
    } PARTS[] = {{"Comparisons", report_query_comparisons, stored_comparison_add},
                 {"Bisections", report_query_bisections, stored_bisection_add}};
    bool ok = true;
    for (size_t part = 0; ok && part < COUNT_OF(PARTS); part++) {
        SqlRows rows = {0};
        /* One row more than the limit tells whether any are left out. */
        ok = PARTS[part].query(store, (ReportPeriod){history->since, history->until}, limit + 1, &rows, err);
        if (rows.count)
            strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), PARTS[part].heading);
        if (rows.count > limit)
            strings_adopt(page_add_block(page, BLOCK_LINES, 0, 0),
                          xprintf("These are the latest %zu; --limit shows more.", limit));
        for (size_t i = 0; ok && i < MIN(rows.count, limit); i++)
            ok = PARTS[part].add(page, store, history, &rows.items[i], err);
        sql_rows_release(&rows);
    }
    return ok;
}
