#include "reports/history/latest_runs.h"

#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "reports/render/wording.h"

Slowdown stored_slowdown(const Rows *rows, size_t row, size_t column) {
    double high = rows_number(rows, row, column + 2);
    return (Slowdown){rows_number(rows, row, column), rows_number(rows, row, column + 1),
                      isnan(high) ? INFINITY : high};
}

void cells_add_slowdown(Strings *cells, Slowdown slowdown) {
    strings_adopt(cells, change_text(slowdown.pct));
    strings_adopt(cells, isnan(slowdown.low) ? xstrdup("-") : interval_text(slowdown));
}

bool section_runs(Page *page, Store *store, const History *history, size_t limit, Error *err) {
    static const struct {
        const char *heading;
        Detail detail;
        bool (*add)(Page *, Store *, const History *, const Rows *, size_t, Error *);
    } PARTS[] = {{"Comparisons", DETAIL_COMPARISONS, stored_comparison_add},
                 {"Bisections", DETAIL_BISECTIONS, stored_bisection_add}};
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
