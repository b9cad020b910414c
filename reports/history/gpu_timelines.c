/* A GPU's use under the phases of the requests. */
#include <math.h>
#include <stdio.h>

#include "common/util/alloc.h"
#include "reports/history/history.h"
#include "results/store/report_queries.h"

#define TIMELINE_MS 12000.0

static bool add_timeline(Page *page, Store *store, const Rows *runs, size_t index, Error *err) {
    char from[32], to[32];
    double began_ms = rows_number(runs, index, 2);
    snprintf(from, sizeof from, "%.0f", began_ms - 500);
    snprintf(to, sizeof to, "%.0f", began_ms + TIMELINE_MS);
    const char *arguments[] = {rows_text(runs, index, 0), from, to};
    Rows use, phases = {0};
    bool ok = details_read(store, DETAIL_GPU_USE, arguments, &use, err) &&
              details_read(store, DETAIL_PHASES, arguments, &phases, err);
    Chart *chart =
        chart_new(xprintf("GPU use at the start of run %.8s, %.10s", arguments[0], rows_text(runs, index, 1)),
                  "seconds", "busy, percent");
    chart->from_zero = true;
    for (size_t phase = 0; phase < 2; phase++) {
        chart_add_layer(chart, LAYER_SHADES, phase ? "generation" : "prompt");
        for (size_t row = 0; row < phases.count; row++)
            chart_add_point(chart, 0, 0, rows_number(&phases, row, phase) / 1000,
                            fmin(rows_number(&phases, row, phase + 1), began_ms + TIMELINE_MS) / 1000);
    }
    for (size_t row = 0; row < use.count; row++) {
        if (!row || rows_number(&use, row - 1, 0) != rows_number(&use, row, 0))
            chart_add_layer(chart, LAYER_LINE, rows_text(&use, row, 1));
        chart_add_point(chart, rows_number(&use, row, 2) / 1000, rows_number(&use, row, 3), NAN, NAN);
    }
    page_add_chart(page, chart);
    strings_release(&phases.cells);
    strings_release(&use.cells);
    return ok;
}

bool section_gpu_timelines(Page *page, Store *store, const History *history, Error *err) {
    Rows runs;
    bool ok = details_read(store, DETAIL_GPU_RUNS, (const char *[]){history->since, history->until, NULL},
                           &runs, err);
    if (runs.count) {
        strings_add(page_add_block(page, BLOCK_HEADING, 0, 0), "GPU timelines");
        strings_add(page_add_block(page, BLOCK_LINES, 0, 0),
                    "Work that is not shaded is that of further requests, which give the GPU's sensors time "
                    "and are not stored.");
    }
    for (size_t i = 0; ok && i < runs.count; i++)
        ok = add_timeline(page, store, &runs, i, err);
    strings_release(&runs.cells);
    return ok;
}
