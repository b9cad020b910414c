/* A stored bisection in the report: its culprits, a chart of its steps, and a table of them. */
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/gate/gate_report.h"
#include "reports/history/latest_runs.h"
#include "reports/render/wording.h"
#include "results/store/profiles.h"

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

/* Draws the steps that found a large part of the loss, or else the others. Returns how many it drew. */
static size_t add_ranges(Chart *chart, const History *history, const SqlRows *steps, size_t origin,
                         bool slower) {
    chart_add_layer(chart, LAYER_RANGES, slower ? "a quarter of the loss or more" : "less, or broken");
    size_t drawn = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const SqlRow *step = &steps->items[i];
        size_t base = place_of(history, step, "base"), head = place_of(history, step, "head");
        bool is_slower = column_number(step, "slowdown_pct") > largest_loss_pct(steps, step) / 4;
        if (base == NOT_IN_TABLE || head == NOT_IN_TABLE || is_slower != slower)
            continue;
        chart_add_point(chart, 0, (double)i + 1, (double)(base - origin), (double)head - (double)origin);
        drawn++;
    }
    return drawn;
}

/* A step compares two versions, and is drawn as the range of commits between them. */
static void add_step_chart(Page *page, const History *history, const SqlRows *steps, const char *title) {
    Chart *chart = chart_new(xprintf("The commits that each step spanned in %s", title),
                             "commits after the good end", "step");
    chart->steps_down = true;
    size_t origin = SIZE_MAX;
    for (size_t i = 0; i < steps->count; i++)
        origin = MIN(origin, MIN(place_of(history, &steps->items[i], "base"),
                                 place_of(history, &steps->items[i], "head")));
    size_t drawn = add_ranges(chart, history, steps, origin, true);
    drawn += add_ranges(chart, history, steps, origin, false);
    if (drawn)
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

/* Within a submodule or dependency, the stored version ends in PATH=COMMIT, and that commit is the
 * one shown. */
static void add_version_cell(Page *page, Strings *cells, const History *history, const char *version) {
    const char *pin = strrchr(version, '=');
    strings_adopt(cells, xprintf("%.10s", pin ? pin + 1 : version));
    page_link(page, version_url(history, version));
}

static void add_step_table(Page *page, const History *history, const SqlRows *steps) {
    static const char *const HEADINGS[] = {"step",    "base",     "head",     "row",
                                           "verdict", "slowdown", "interval", NULL};
    Strings *cells = page_add_table(page, HEADINGS, 5);
    for (size_t i = 0; i < steps->count; i++) {
        const SqlRow *step = &steps->items[i];
        strings_adopt(cells, xprintf("%zu", i + 1));
        add_version_cell(page, cells, history, column_text(step, "base"));
        add_version_cell(page, cells, history, column_text(step, "head"));
        const char *broken = column_text(step, "broken");
        strings_adopt(cells, *broken ? xstrdup("")
                                     : xprintf("%s in %s", column_text(step, "metric"),
                                               column_text(step, "case_name")));
        strings_adopt(cells,
                      *broken ? xprintf("%s is broken", broken) : xstrdup(column_text(step, "verdict")));
        cells_add_slowdown(cells, *broken ? (Slowdown){NAN, NAN, NAN} : stored_slowdown(step));
    }
}

bool stored_bisection_add(Page *page, Store *store, const History *history, const SqlRow *bisection,
                          Error *err) {
    char *range = xprintf("%.12s..%.12s", column_text(bisection, "good"), column_text(bisection, "bad"));
    Strings *lines = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(lines, xprintf("%s, on %.10s", range, column_text(bisection, "started")));
    add_culprits(page, lines, history, column_text(bisection, "result"));
    Strings profiled = {0};
    bool ok = stored_profiles_of_bisection(store, column_text(bisection, "id"), NULL, NULL, &profiled, err);
    for (size_t i = 0; ok && i < profiled.count; i++)
        ok = stored_profile_add(page, store, profiled.items[i], err);
    strings_release(&profiled);
    SqlRows steps = {0};
    ok = ok && report_query_bisection_steps(store, column_text(bisection, "id"), &steps, err);
    if (steps.count) {
        add_step_chart(page, history, &steps, range);
        add_step_table(page, history, &steps);
    }
    sql_rows_release(&steps);
    free(range);
    return ok;
}
