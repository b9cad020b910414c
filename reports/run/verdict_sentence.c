/* Puts a comparison's verdict into a sentence. The sentence is about one row: of those with that verdict, the
 * one that tells the reader most. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/run/guard_wording.h"
#include "reports/run/sections.h"

/* If the blocks' log ratios vary by more than this, a quieter machine is advised as well as a
 * longer budget. */
#define NOISY_SPREAD 0.1

/* Among unsure rows, one that could hide a large slowdown matters most, and then one for failed requests. */
static int unsure_rank(const MetricComparison *row) {
    bool counts_failures = row->metric == METRIC_FAILED_PCT;
    if (row_could_be_large(row))
        return counts_failures ? 3 : 2;
    return counts_failures ? 1 : 0;
}

/* A higher rank tells the reader more. A row that names a fault, such as broken output or a stall, ranks
 * above the timings that the same fault also changes. */
static int rank_of(const MetricComparison *row) {
    MetricSet metric = METRIC_BIT(row->metric);
    if (row->verdict == VERDICT_UNSURE)
        return unsure_rank(row);
    if (row->metric == METRIC_KL_DIVERGENCE)
        return 3;
    if (metric & (OUTPUT_METRICS | REQUEST_SHARES))
        return 4;
    if (row->metric == METRIC_E2E_MEAN_MS || (metric & FOOTPRINT_METRICS))
        return 0;
    return metric & ENDURANCE_METRICS ? 2 : 1;
}

/* The size of the row's change. For an unsure row, that is the largest slowdown that is not ruled out. */
static double size_of(const MetricComparison *row) {
    if (row->verdict != VERDICT_UNSURE)
        return fabs(row->slowdown.pct);
    if (!row->pairs)
        return INFINITY;
    return isnan(row->slowdown.high) ? row->slowdown.pct : row->slowdown.high;
}

/* Whether `row` says more than `other` about the verdict that both have. */
static bool says_more(const MetricComparison *row, const MetricComparison *other) {
    if (rank_of(row) != rank_of(other))
        return rank_of(row) > rank_of(other);
    if (isinf(size_of(row)) && isinf(size_of(other)))
        return row->slowdown.pct / row->threshold_pct > other->slowdown.pct / other->threshold_pct;
    return size_of(row) > size_of(other);
}

static const MetricComparison *deciding_row(const Run *run, Verdict verdict,
                                            const Measurement **measurement) {
    const MetricComparison *best = NULL;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++)
            if (row->gated && row->verdict == verdict && (!best || says_more(row, best))) {
                best = row;
                *measurement = each;
            }
    return best;
}

static void describe_change(Buf *out, const Measurement *measurement, const MetricComparison *row) {
    char *clause = change_clause(row_change(measurement, row), measurement->spec.name);
    buf_printf(out, "%s.", clause);
    free(clause);
    const Totals *base = &measurement->results[BASE].totals, *head = &measurement->results[HEAD].totals;
    if (row->metric == METRIC_E2E_MEAN_MS && head->stalled > base->stalled)
        buf_printf(out, " %zu of head's %zu requests took over twice the usual time, and %zu of base's.",
                   head->stalled, head->requests, base->stalled);
}

static char *advice_for(const Run *run, const Measurement *measurement, const MetricComparison *row) {
    bool noisy = row->spread > NOISY_SPREAD && row->blocks > 2 && !measurement->spec.endurance;
    double budget_s = row_needed_budget_s(run, measurement, row);
    if (isinf(budget_s) && row->slowdown.low > 0)
        return xstrdup(
            "Judge it yourself: the change is real, and too close to the threshold for more time to "
            "settle it.");
    if (isinf(budget_s))
        return xprintf("%s: its times vary by %.0f%% from block to block, which no budget would average out.",
                       case_is_under_load(&measurement->spec)
                           ? "Give its rounds more requests, or use a quieter machine"
                           : "Use a quieter machine",
                       100 * expm1(row->spread));
    char *more = duration_text(budget_s - measurement->method.spent_s), *budget = duration_text(budget_s);
    char *advice =
        xprintf("Measure again with --budget %s%s: a verdict would take %s %s more.", budget,
                noisy ? ", or on a quieter machine" : "", row->blocks < 2 ? "at least" : "about", more);
    free(budget);
    free(more);
    return advice;
}

char *verdict_advice(const Run *run) {
    const Measurement *measurement = NULL;
    const MetricComparison *row =
        run_verdict(run) == VERDICT_UNSURE ? deciding_row(run, VERDICT_UNSURE, &measurement) : NULL;
    return row && row->pairs && row->metric != METRIC_FAILED_PCT ? advice_for(run, measurement, row) : NULL;
}

static void describe_doubt(Buf *out, const Measurement *measurement, const MetricComparison *row) {
    const char *metric = metric_plain_name(row->metric), *name = measurement->spec.name;
    if (!row->pairs) {
        const char *absent = measurement->results[HEAD].figures[row->metric].absent;
        buf_printf(out, "%s in %s could not be compared%s%s.", metric, name, absent ? ", since " : "",
                   absent ? absent : "");
    } else if (row->metric == METRIC_BROKEN_PCT) {
        describe_guard(out, measurement, row);
        buf_puts(out, " That is too few to be sure.");
    } else if (row->slowdown.high < HUGE_PCT) {
        Change change = row_change(measurement, row);
        char *threshold = change_threshold_text(change, row->threshold_pct),
             *estimate = change_phrase(change);
        buf_printf(out, "%s in %s may or may not be past its threshold of %s. The best estimate is %s.",
                   metric, name, threshold, estimate);
        free(estimate);
        free(threshold);
    } else {
        buf_printf(out, "there were too few pairs of requests to rule anything out for %s in %s.", metric,
                   name);
    }
}

static void describe_failures(Buf *out, const Measurement *measurement) {
    const Totals *base = &measurement->results[BASE].totals, *head = &measurement->results[HEAD].totals;
    buf_printf(out,
               "head failed %zu of %zu requests in %s, and base %zu. A side that fails requests cannot win.",
               head->failed, head->requests, measurement->spec.name, base->failed);
}

/* Whether ageing or the load time went unchecked because there were too few requests or starts. */
static bool ran_short_of_time(const Run *run) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++) {
            bool needs_age = row->metric == METRIC_AGE_RATIO,
                 needs_starts = row->metric == METRIC_LOAD_MS && row->pairs;
            if (row->unchecked && (needs_age || needs_starts))
                return true;
        }
    return false;
}

const char *verdict_opening(Verdict verdict) {
    static const char *const OPENINGS[] = {[VERDICT_SAME] = "No regression",
                                           [VERDICT_FASTER] = "Improvement",
                                           [VERDICT_UNSURE] = "Unsure",
                                           [VERDICT_SLOWER] = "Regression",
                                           [VERDICT_BROKEN] = "Broken"};
    return OPENINGS[verdict];
}

char *verdict_sentence(const Run *run) {
    Verdict verdict = run_verdict(run);
    const Measurement *measurement = NULL;
    const MetricComparison *row = deciding_row(run, verdict, &measurement);
    Buf out = {0};
    buf_printf(&out, "%s: ", verdict_opening(verdict));
    if (!row && verdict == VERDICT_UNSURE)
        buf_puts(&out, run_has_skipped_case(run)
                           ? "every case that was asked for was skipped, since a side cannot serve it."
                           : "nothing that is gated was compared.");
    else if (!row || verdict == VERDICT_SAME)
        buf_puts(&out, "all that was checked is within its threshold.");
    else if (row->metric == METRIC_FAILED_PCT)
        describe_failures(&out, measurement);
    else if (verdict == VERDICT_UNSURE)
        describe_doubt(&out, measurement, row);
    else if (!verdict_is_regression(verdict) || !describe_guard(&out, measurement, row))
        describe_change(&out, measurement, row);
    if (verdict < VERDICT_UNSURE && ran_short_of_time(run))
        buf_puts(&out, " The time allowed could not check everything.");
    char *advice = verdict_advice(run);
    if (advice)
        buf_printf(&out, " %s", advice);
    free(advice);
    return buf_take(&out);
}
