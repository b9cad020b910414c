/* The table of a comparison, and its notes. */
#include "common/util/alloc.h"
#include "reports/run/guard_wording.h"
#include "reports/run/sections.h"
#include "results/stats/summary/summary.h"

static void add_row(Strings *cells, const Measurement *measurement, const MetricComparison *row,
                    bool with_threshold) {
    double levels[2];
    summary_levels(measurement, row, levels);
    strings_add(cells, measurement->spec.name);
    strings_add(cells, METRICS[row->metric].name);
    strings_adopt(cells, number_text(levels[BASE]));
    strings_adopt(cells, number_text(levels[HEAD]));
    strings_adopt(cells, change_text(row->slowdown.pct));
    strings_adopt(cells, interval_text(row->slowdown));
    if (with_threshold)
        strings_adopt(cells, threshold_text(row->threshold_pct));
    strings_adopt(cells, xprintf(row->gated ? "%s" : "(%s)", verdict_name(row->verdict)));
}

/* A case that generates one token has the same e2e_ms as ttft_ms, so its e2e_ms is shown only if it
 * is gated. */
static bool comparison_shows(const Measurement *measurement, const MetricComparison *row) {
    return measurement->complete && row_is_shown(row) && !guard_is_hidden(row->metric, row->verdict) &&
           (row->gated || measurement->spec.tokens > 1 || row->metric != METRIC_E2E_MS);
}

bool comparison_thresholds_vary(const Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++)
            if (comparison_shows(each, row) && row->metric != METRIC_FAILED_PCT &&
                row->threshold_pct != run->threshold_pct)
                return true;
    return false;
}

/* Returns whether any row is not gated. */
static bool add_table(Page *page, const Run *run) {
    static const char *const WITH_THRESHOLD[] = {"case",     "metric",    "base",    "head", "slowdown",
                                                 "interval", "threshold", "verdict", NULL};
    static const char *const WITHOUT_THRESHOLD[] = {"case",     "metric",   "base",    "head",
                                                    "slowdown", "interval", "verdict", NULL};
    bool vary = comparison_thresholds_vary(run), ungated = false;
    Strings *cells = page_add_table(page, vary ? WITH_THRESHOLD : WITHOUT_THRESHOLD, 2);
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++)
            if (comparison_shows(each, row)) {
                add_row(cells, each, row, vary);
                ungated |= !row->gated;
            }
    return ungated;
}

static char *totals_line(const Run *run) {
    Totals sums[2] = {0};
    double elapsed_s = 0;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        elapsed_s += each->complete ? each->elapsed_s : 0;
        for (size_t side = BASE; side <= HEAD; side++) {
            sums[side].samples += each->results[side].totals.samples;
            sums[side].stalled += each->results[side].totals.stalled;
            sums[side].total_s += each->results[side].totals.total_s;
        }
    }
    return xprintf("Measured %zu pairs in %.0f s. Base took %.2f s in all, with %zu stalled; head took %.2f "
                   "s, with %zu.",
                   sums[BASE].samples, elapsed_s, sums[BASE].total_s, sums[BASE].stalled, sums[HEAD].total_s,
                   sums[HEAD].stalled);
}

/* Whether an unsure case alternates whole requests that are long enough for shorter ones to help. */
static bool has_long_unsure_pairs(const Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        if (each->method.pairing == PAIRING_ALTERNATING && measurement_verdict(each) == VERDICT_UNSURE &&
            !case_is_under_load(&each->spec) && !each->spec.endurance &&
            each->results[BASE].totals.median_ms > 100 && each->spec.prompt_tokens + each->spec.tokens > 30)
            return true;
    return false;
}

char *section_comparison(Page *page, const Run *run, Strings *notes) {
    page_add_title(page, &run->targets[BASE], "base: ");
    page_add_title(page, &run->targets[HEAD], "head: ");
    if (add_table(page, run))
        strings_add(notes,
                    "A verdict in brackets is not gated: it does not count towards the overall verdict.");
    notes_add_pairings(notes, run);
    strings_adopt(notes, totals_line(run));
    cJSON *excerpts = excerpts_json(run);
    notes_add_excerpt(notes, excerpts);
    cJSON_Delete(excerpts);
    for (size_t i = 0; i < run->unchecked.count; i++)
        strings_adopt(notes, unchecked_text(run->unchecked.items[i]));
    if (has_long_unsure_pairs(run))
        strings_add(notes, "With shorter requests, more of the noise hits both sides alike, so a verdict "
                           "comes sooner: try --suite short.");
    return verdict_sentence(run);
}
