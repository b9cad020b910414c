/* A stored profile in the report: what grew, and a differential flame graph of each phase. */
#include "common/util/alloc.h"
#include "reports/charts/flame_graph.h"
#include "reports/history/latest_runs.h"
#include "reports/run/profile_section.h"
#include "results/store/profiles.h"

bool stored_profile_add(Page *page, Store *store, const char *run_id, Error *err) {
    PairedProfile profile = {0};
    SqlRows rows = {0};
    bool ok =
        stored_profile_read(store, run_id, &profile, err) && stored_profile_stacks(store, run_id, &rows, err);
    section_profile(page, &profile, MOST_FUNCTIONS_SHOWN);
    for (const SqlRow *row = rows.items; row < rows.items + rows.count; row++) {
        char *svg = flame_graph_svg(column_text(row, "stacks"));
        if (svg)
            page_add_picture(page, svg,
                             xprintf("%s, %s: time by call stack. Red grew from %s to %s, and blue shrank.",
                                     column_text(row, "case_name"), column_text(row, "phase"),
                                     column_text(row, "base"), column_text(row, "head")));
    }
    sql_rows_release(&rows);
    paired_profile_release(&profile);
    return ok;
}
