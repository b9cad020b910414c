#include "results/record/bisection.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

/* The size of a row's slowdown against the noise that is left after one second of measuring. */
static double signal_to_noise(const Measurement *measurement, const MetricComparison *row) {
    double block_s = measurement->spec.endurance ? measurement->elapsed_s / (double)row->blocks
                                                 : measurement->method.block_s;
    double ratio = log1p(row->slowdown.pct / 100) / (fmax(row->spread, 1e-6) * sqrt(block_s));
    return isnan(ratio) ? -INFINITY : ratio;
}

static bool is_guard(const Measurement *measurement, const MetricComparison *row) {
    return measurement->spec.guards & METRIC_BIT(row->metric);
}

/* Whether a gated row that is not a guard has this verdict. */
static bool suite_row_has(const Run *run, Verdict verdict) {
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++)
            if (row->gated && row->verdict == verdict && !is_guard(each, row))
                return true;
    return false;
}

static bool can_be_followed(const Measurement *measurement, const MetricComparison *row, Verdict verdict,
                            bool skips_guards) {
    /* A guard that the bisection already follows counts even if a probe is too short to give it a verdict. */
    if (measurement->spec.guards_only)
        return is_guard(measurement, row);
    if (skips_guards && is_guard(measurement, row))
        return false;
    return row->gated && row->verdict == verdict;
}

void step_from_row(BisectStep *step, const Run *run, const Measurement *measurement,
                   const MetricComparison *row) {
    memcpy(step->case_name, measurement->spec.name, sizeof step->case_name);
    step->metric = row->metric;
    step->verdict = row->verdict;
    step->slowdown = row->slowdown;
    step->spread = row->spread;
    step->blocks = row->blocks;
    step->measure_s = measurement->elapsed_s;
    step->needed_s = row->verdict == VERDICT_UNSURE ? row_needed_budget_s(run, measurement, row) : 0;
}

void step_from_run(BisectStep *step, const Run *run) {
    Verdict verdict = run_verdict(run);
    /* If speed itself changed, the bisection follows that, and not the memory or the first request that may
     * have grown with it. */
    bool skips_guards = verdict != VERDICT_BROKEN && suite_row_has(run, verdict);
    double best = NAN;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; row < each->rows + each->row_count; row++) {
            if (!can_be_followed(each, row, verdict, skips_guards) || signal_to_noise(each, row) <= best)
                continue;
            best = signal_to_noise(each, row);
            step_from_row(step, run, each, row);
        }
    step->verdict = verdict;
}

bool steps_share_row(const BisectStep *a, const BisectStep *b) {
    return a->metric == b->metric && strcmp(a->case_name, b->case_name) == 0;
}

bool bisection_follows(const Bisection *bisection, const BisectStep *ends) {
    return bisection->gain ? ends->verdict == VERDICT_SLOWER : verdict_is_regression(ends->verdict);
}

const char *culprit_kind_name(CulpritKind kind) {
    static const char *const NAMES[] = {"commit", "range", "drift", "unsettled"};
    return NAMES[kind];
}

void culprit_release(Culprit *culprit) {
    char *texts[] = {culprit->commit,  culprit->good,   culprit->within,   culprit->through,
                     culprit->subject, culprit->author, culprit->reproduce};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    free(culprit->effects);
    free(culprit->changes_url);
    for (size_t i = 0; i < culprit->next_count; i++) {
        free(culprit->next[i].into);
        free(culprit->next[i].command);
    }
    free(culprit->next);
    strings_release(&culprit->candidates);
    strings_release(&culprit->files);
    paired_profile_release(&culprit->profile);
}

void bisection_release(Bisection *bisection) {
    for (size_t i = 0; i < bisection->culprit_count; i++)
        culprit_release(&bisection->culprits[i]);
    for (size_t i = 0; i < bisection->steps; i++) {
        free(bisection->taken[i].older);
        free(bisection->taken[i].newer);
    }
    free(bisection->taken);
    free(bisection->rows);
    free(bisection->narrowed);
    free(bisection->failure);
    free(bisection->tracker_url);
    strings_release(&bisection->setup);
    free(bisection->culprits);
    free(bisection->good);
    free(bisection->bad);
    strings_release(&bisection->skipped);
    findings_release(&bisection->findings);
    *bisection = (Bisection){0};
}
