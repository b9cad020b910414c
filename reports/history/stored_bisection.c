/* A stored bisection, with the path that it took. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "reports/gate/gate_report.h"
#include "reports/history/latest_runs.h"
#include "reports/render/wording.h"

/* A step compares two versions, and so spans the commits between them. */
static void add_path(Page *page, const History *history, const Rows *steps, const char *title) {
    Chart *chart = chart_new(xprintf("The commits that each step spanned in %s", title),
                             "commits after the good end", "step");
    chart->steps_down = true;
    size_t origin = SIZE_MAX, spans = 0;
    for (size_t row = 0; row < steps->count; row++)
        origin = MIN(origin, string_table_find(&history->ids, rows_text(steps, row, BASE)));
    for (int slower = 1; slower >= 0; slower--) {
        chart_add_layer(chart, LAYER_RANGES, slower ? "a quarter of the loss or more" : "less, or broken");
        for (size_t row = 0; row < steps->count; row++) {
            size_t base = string_table_find(&history->ids, rows_text(steps, row, BASE)),
                   head = string_table_find(&history->ids, rows_text(steps, row, HEAD));
            if (base == NOT_IN_TABLE || head == NOT_IN_TABLE ||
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
        strings_adopt(lines, gate_culprit_text(gate_culprit_read(culprit)));
        page_link(page, version_url(history, json_text(culprit, "commit")));
    }
    const cJSON *finding = NULL;
    cJSON_ArrayForEach(finding, json_get(result, "findings")) {
        Finding stored = gate_finding_read(finding);
        strings_adopt(lines, finding_text(&stored));
    }
    if (lines->count == 1)
        strings_add(lines, result ? "It found no regression." : "It did not finish.");
    cJSON_Delete(result);
}

bool stored_bisection_add(Page *page, Store *store, const History *history, const Rows *all, size_t index,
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
        cells_add_slowdown(cells, *broken ? (Slowdown){NAN, NAN, NAN} : stored_slowdown(&steps, row, 2));
    }
    strings_release(&steps.cells);
    free(range);
    return ok;
}
