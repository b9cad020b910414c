/* The table and the verdict of a comparison. */
#include <math.h>

#include "common/base/alloc.h"
#include "reports/sections.h"
#include "results/stats/summary.h"

/* A bound above this says nothing. */
#define HUGE_PCT 1e4

char *interval_text(Slowdown slowdown) {
    if (slowdown.high < HUGE_PCT)
        return xprintf("%+.1f%% to %+.1f%%", slowdown.low, slowdown.high);
    return slowdown.low > 0 ? xprintf("%+.1f%% or more", slowdown.low) : xstrdup("too few pairs");
}

static void add_row(Strings *cells, const Measurement *measurement, const Row *row, bool with_threshold) {
    double levels[2];
    summary_levels(measurement, row, levels);
    strings_add(cells, measurement->spec.name);
    strings_add(cells, METRICS[row->metric].name);
    strings_adopt(cells, number_text(levels[BASE]));
    strings_adopt(cells, number_text(levels[HEAD]));
    strings_adopt(cells, row->pairs ? xprintf("%+.1f%%", row->slowdown.pct) : xstrdup("-"));
    strings_adopt(cells, row->metric == METRIC_FAILED_PCT ? xstrdup("-") : interval_text(row->slowdown));
    if (with_threshold)
        strings_adopt(cells, xprintf(row->threshold_pct < 100 ? "%.3g%%" : "%.0f%%", row->threshold_pct));
    strings_adopt(cells, xprintf(row->gated ? "%s" : "(%s)", verdict_name(row->verdict)));
}

/* With one token, the request's time is that of its first token. */
static bool is_shown(const Measurement *measurement, const Row *row) {
    return measurement->complete &&
           (row->gated || measurement->spec.tokens > 1 || row->metric != METRIC_E2E_MS);
}

static bool thresholds_vary(const Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const Row *row = each->rows; row < each->rows + each->row_count; row++)
            if (is_shown(each, row) && row->metric != METRIC_FAILED_PCT &&
                row->threshold_pct != run->threshold_pct)
                return true;
    return false;
}

/* Returns whether any row is not gated. */
static bool add_table(Page *page, const Run *run) {
    bool vary = thresholds_vary(run), ungated = false;
    Strings *cells =
        page_add_table(page,
                       (const char *const[]){"case", "metric", "base", "head", "slowdown", "interval",
                                             vary ? "threshold" : "verdict", vary ? "verdict" : NULL, NULL},
                       2);
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const Row *row = each->rows; row < each->rows + each->row_count; row++)
            if (is_shown(each, row)) {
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

static bool has_long_unsure_pairs(const Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        if (each->method.pairing == PAIRING_ALTERNATING && measurement_verdict(each) == VERDICT_UNSURE &&
            !case_is_under_load(&each->spec) && each->results[BASE].totals.median_ms > 100 &&
            each->spec.prompt_tokens + each->spec.tokens > 30)
            return true;
    return false;
}

/* Whether `row` says more than `other` about the verdict that both have. */
static bool says_more(const Row *row, const Row *other) {
    if (row->metric == METRIC_FAILED_PCT || other->metric == METRIC_FAILED_PCT)
        return row->metric == METRIC_FAILED_PCT;
    if (row->verdict == VERDICT_UNSURE)
        return !row->pairs || (other->pairs && row->more_s > other->more_s);
    return fabs(row->slowdown.pct) > fabs(other->slowdown.pct);
}

static const Row *deciding_row(const Run *run, Verdict verdict, const Measurement **measurement) {
    const Row *best = NULL;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const Row *row = each->rows; row < each->rows + each->row_count; row++)
            if (row->gated && row->verdict == verdict && (!best || says_more(row, best))) {
                best = row;
                *measurement = each;
            }
    return best;
}

static void describe_change(Buf *out, const Measurement *measurement, const Row *row) {
    if (row->metric == METRIC_GPU_UTIL_PCT) {
        buf_printf(out, "Head keeps the GPU %.0f%% busy in %s, against %.0f%% for base.",
                   measurement->results[HEAD].figures[row->metric].value, measurement->spec.name,
                   measurement->results[BASE].figures[row->metric].value);
        return;
    }
    char *size = number_text(fabs(row->base_cost * row->slowdown.pct / 100));
    buf_printf(out, "Head takes %.1f%% (%s %s) %s %s for %s in %s.", fabs(row->slowdown.pct), size,
               METRICS[row->metric].cost_unit, row->verdict == VERDICT_SLOWER ? "more" : "less",
               METRICS[row->metric].spends ? METRICS[row->metric].spends : "time", METRICS[row->metric].name,
               measurement->spec.name);
    free(size);
}

static void describe_doubt(Buf *out, const Measurement *measurement, const Row *row) {
    const char *metric = METRICS[row->metric].name, *name = measurement->spec.name;
    if (!row->pairs) {
        buf_printf(out, "%s in %s could not be compared.", metric, name);
        return;
    }
    if (row->slowdown.high < HUGE_PCT)
        buf_printf(out, "A slowdown above %.1f%% is ruled out for %s in %s, but not one of %.3g%%; ",
                   row->slowdown.high, metric, name, row->threshold_pct);
    else
        buf_printf(out, "There were too few pairs to rule anything out for %s in %s; ", metric, name);
    if (row->more_s > 86400) {
        buf_puts(out, "no practical budget gives a verdict, so raise the threshold.");
        return;
    }
    char *more = duration_text(row->more_s),
         *budget = duration_text(measurement->method.spent_s + row->more_s);
    buf_printf(out, "a verdict would take %s %s more (--budget %s).", row->blocks < 2 ? "at least" : "about",
               more, budget);
    free(budget);
    free(more);
}

static void describe_failures(Buf *out, const Measurement *measurement) {
    const Totals *base = &measurement->results[BASE].totals, *head = &measurement->results[HEAD].totals;
    buf_printf(out,
               "Head failed %zu of %zu requests in %s, and base %zu. A side that fails requests cannot win.",
               head->failed, head->requests, measurement->spec.name, base->failed);
}

char *verdict_sentence(const Run *run) {
    Verdict verdict = run_verdict(run);
    const Measurement *measurement = NULL;
    const Row *row = deciding_row(run, verdict, &measurement);
    Buf out = {0};
    buf_printf(&out, "Verdict: %s. ", verdict_name(verdict));
    if ((!row || verdict == VERDICT_SAME) && thresholds_vary(run))
        buf_puts(&out, "No gated row is slower by as much as its threshold.");
    else if (!row || verdict == VERDICT_SAME)
        buf_printf(&out, "No gated row is slower by %g%% or more.", run->threshold_pct);
    else if (row->metric == METRIC_FAILED_PCT)
        describe_failures(&out, measurement);
    else if (verdict == VERDICT_UNSURE)
        describe_doubt(&out, measurement, row);
    else
        describe_change(&out, measurement, row);
    return buf_take(&out);
}

char *section_comparison(Page *page, const Run *run, Strings *notes) {
    page_add_title(page, &run->subjects[BASE], "base: ");
    page_add_title(page, &run->subjects[HEAD], "head: ");
    if (add_table(page, run))
        strings_add(notes, "A verdict in brackets is not gated.");
    notes_add_pairings(notes, run);
    strings_adopt(notes, totals_line(run));
    if (has_long_unsure_pairs(run))
        strings_add(
            notes, "Shorter requests share more noise, and need less time for a verdict: try --suite short.");
    return verdict_sentence(run);
}
