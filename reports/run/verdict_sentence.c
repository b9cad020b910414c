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
    const Totals *base = &measurement->results[BASE].totals, *head = &measurement->results[HEAD].totals;
    if (row->metric == METRIC_E2E_MEAN_MS && head->stalled > base->stalled)
        buf_printf(out, " %zu of its %zu requests took over twice the usual time, and %zu of base's.",
                   head->stalled, head->requests, base->stalled);
}

/* Ends the sentence about an unsure row with what it would take to get a verdict. */
static void advise(Buf *out, const Run *run, const Measurement *measurement, const MetricComparison *row) {
    bool noisy = row->spread > NOISY_SPREAD && row->blocks > 2 && !measurement->spec.endurance;
    double budget_s = row_needed_budget_s(run, measurement, row);
    if (isinf(budget_s) && row->slowdown.low > 0) {
        buf_printf(out,
                   "head is slower by about %.1f%%, which is too close to the threshold to place on either "
                   "side of it.",
                   row->slowdown.pct);
        return;
    }
    if (isinf(budget_s)) {
        buf_printf(out, "its times vary by %.0f%% from block to block, which no budget would average out. %s",
                   100 * expm1(row->spread),
                   case_is_under_load(&measurement->spec)
                       ? "Give its rounds more requests, or use a quieter machine."
                       : "Use a quieter machine.");
        return;
    }
    char *more = duration_text(budget_s - measurement->method.spent_s), *budget = duration_text(budget_s);
    buf_printf(out, "a verdict would take %s %s more (--budget %s)%s.",
               row->blocks < 2 ? "at least" : "about", more, budget, noisy ? ", or a quieter machine" : "");
    free(budget);
    free(more);
}

static void describe_doubt(Buf *out, const Run *run, const Measurement *measurement,
                           const MetricComparison *row) {
    const char *metric = METRICS[row->metric].name, *name = measurement->spec.name;
    if (!row->pairs) {
        const char *absent = measurement->results[HEAD].figures[row->metric].absent;
        buf_printf(out, "%s in %s could not be compared%s%s.", metric, name, absent ? ": " : "",
                   absent ? absent : "");
        return;
    }
    if (row->metric == METRIC_BROKEN_PCT) {
        describe_guard(out, measurement, row);
        buf_puts(out, " That is too few to be sure; ");
    } else if (row->slowdown.high < HUGE_PCT) {
        char *threshold = threshold_text(row->threshold_pct);
        buf_printf(out,
                   "%s in %s is at %+.1f%%, and could be up to %.1f%% slower, where the threshold is %s; ",
                   metric, name, row->slowdown.pct, row->slowdown.high, threshold);
        free(threshold);
    } else {
        buf_printf(out, "There were too few pairs to rule anything out for %s in %s; ", metric, name);
    }
    advise(out, run, measurement, row);
}

static void describe_failures(Buf *out, const Measurement *measurement) {
    const Totals *base = &measurement->results[BASE].totals, *head = &measurement->results[HEAD].totals;
    buf_printf(out,
               "Head failed %zu of %zu requests in %s, and base %zu. A side that fails requests cannot win.",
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

char *verdict_sentence(const Run *run) {
    Verdict verdict = run_verdict(run);
    const Measurement *measurement = NULL;
    const MetricComparison *row = deciding_row(run, verdict, &measurement);
    Buf out = {0};
    buf_printf(&out, "Verdict: %s. ", verdict_name(verdict));
    if (!row && verdict == VERDICT_UNSURE && run_has_skipped_case(run))
        buf_puts(&out, "Every case that was asked for was skipped, since a side cannot serve it.");
    else if ((!row || verdict == VERDICT_SAME) && comparison_thresholds_vary(run))
        buf_puts(&out, "No gated row is slower by as much as its threshold.");
    else if (!row || verdict == VERDICT_SAME)
        buf_printf(&out, "No gated row is slower by %g%% or more.", run->threshold_pct);
    else if (row->metric == METRIC_FAILED_PCT)
        describe_failures(&out, measurement);
    else if (verdict == VERDICT_UNSURE)
        describe_doubt(&out, run, measurement, row);
    else if (!verdict_is_regression(verdict) || !describe_guard(&out, measurement, row))
        describe_change(&out, measurement, row);
    if (verdict < VERDICT_UNSURE && ran_short_of_time(run))
        buf_puts(&out, " The time allowed could not check everything.");
    return buf_take(&out);
}
