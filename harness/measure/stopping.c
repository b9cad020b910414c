#include "harness/measure/stopping.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/sequential.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/timecourse.h"

/* This bounds memory when requests are instant. No real difference needs more. */
enum { MOST_PAIRS = 8000 };
/* Once there is a regression, the overall verdict is settled. These are the parts of the budget that the rows
 * of that case and of the other cases still get. */
#define SHARE_AFTER_OWN_REGRESSION (1.0 / 4)
#define SHARE_AFTER_OTHER_REGRESSION (1.0 / 20)

double stopping_limit_s(const CaseComparison *comparison) {
    const Case *spec = &comparison->measurement->spec;
    const ComparisonPolicy *policy = comparison->policy;
    if (spec->endurance == ENDURANCE_TIMED)
        return spec->time_s;
    if (policy->fixed_s > 0)
        return spec->endurance ? OVERTIME_BUDGETS * policy->fixed_s : policy->fixed_s;
    return fmax(policy->budget.seconds, comparison->stretched_s);
}

static double current_limit_s(const CaseComparison *comparison) {
    return stopping_limit_s(comparison) * (comparison->measurement->method.overtime ? OVERTIME_BUDGETS : 1);
}

/* Of the gated rows, whether or not the case is complete. */
static Verdict verdict_so_far(const Measurement *measurement) {
    Verdict verdict = VERDICT_SAME;
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++)
        verdict = row->gated ? MAX(verdict, row->verdict) : verdict;
    return verdict;
}

/* The pairs that the latest start of each side has served. */
static size_t age_of(const CaseComparison *comparison) {
    const Result *base = &comparison->measurement->results[BASE];
    size_t age = 0;
    for (size_t i = base->sample_count;
         i && base->samples[i - 1].start == base->samples[base->sample_count - 1].start; i--)
        age += !base->samples[i - 1].warmup;
    return age;
}

/* Whether a slow target's endurance case has too few pairs to show a trend, and overtime would give enough. A
 * budget that was given is kept to. */
static bool needs_trend(const CaseComparison *comparison) {
    const Method *method = &comparison->measurement->method;
    size_t age = age_of(comparison);
    return comparison->measurement->spec.endurance && comparison->policy->budget.stretches &&
           method->pairing != PAIRING_RESTARTING &&
           age < MIN(FEWEST_TREND_REQUESTS, case_endurance_requests(&comparison->measurement->spec)) &&
           method->spent_s * FEWEST_TREND_REQUESTS <
               OVERTIME_BUDGETS * stopping_limit_s(comparison) * (double)age;
}

/* Stalls are rare, so those that are past their threshold can take longer to prove than to bound. */
static bool seems_to_stall(const MetricComparison *row) {
    return row->gated && (STALL_METRICS & METRIC_BIT(row->metric)) && row->verdict == VERDICT_UNSURE &&
           row->slowdown.pct > row->threshold_pct;
}

/* Whether more pairs could rule out a large slowdown that would otherwise hold up the comparison, or go
 * unseen.
 */
static bool needs_overtime(const CaseComparison *comparison, Verdict worst) {
    const Measurement *measurement = comparison->measurement;
    bool could_be_large = needs_trend(comparison);
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++)
        could_be_large |= (row->pairs && row_could_be_large(row)) || seems_to_stall(row);
    return could_be_large && !verdict_is_regression(MAX(worst, verdict_so_far(measurement)));
}

/* For a case that has reached its budget: goes into overtime if it needs that and a block of `next_s` fits.
 */
static bool begin_overtime(CaseComparison *comparison, double next_s, Verdict worst) {
    Method *method = &comparison->measurement->method;
    double left_s = OVERTIME_BUDGETS * stopping_limit_s(comparison) - method->spent_s;
    if (method->overtime || policy_is_fixed(comparison->policy) ||
        comparison->measurement->spec.endurance == ENDURANCE_TIMED || left_s < next_s ||
        !needs_overtime(comparison, worst))
        return false;
    method->overtime = true;
    method->out_of_budget = false;
    double more = left_s / fmin(next_s, method->spent_s / (double)comparison->blocks);
    method->analyses =
        MAX(method->analyses, sequential_analyses_for((double)comparison->blocks + fmin(more, MOST_PAIRS)));
    return true;
}

/* Whether another block would tell the user more. */
static bool is_open(CaseComparison *comparison, Verdict worst) {
    const Measurement *measurement = comparison->measurement;
    if (measurement->method.overtime)
        return needs_overtime(comparison, worst);
    double spent_s = measurement->method.spent_s, budget_s = comparison->policy->budget.seconds;
    bool open = false, rough = false, slower = verdict_so_far(measurement) == VERDICT_SLOWER;
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++) {
        /* A row that still has no pairs after this many blocks will not get any. */
        open |= row->gated && row_is_open(row) && (row->pairs || comparison->blocks <= USEFUL_BLOCKS);
        rough |= row->gated && row_is_imprecise(row);
    }
    /* A verdict can weaken again while its size is measured, and the limit then lapses. */
    if (!slower || comparison->last_chance_s == 0)
        comparison->last_chance_s = slower ? fmin(2 * spent_s, SHARE_AFTER_OWN_REGRESSION * budget_s) : 0;
    double limit_s = slower ? comparison->last_chance_s : INFINITY;
    if (verdict_is_regression(worst) && comparison->policy->thorough) {
        limit_s = fmin(limit_s, SHARE_AFTER_OWN_REGRESSION * budget_s);
    } else if (verdict_is_regression(worst)) {
        limit_s = fmin(limit_s, SHARE_AFTER_OTHER_REGRESSION * budget_s);
        rough &= spent_s < SHARE_AFTER_OTHER_REGRESSION * budget_s;
    }
    bool early = comparison->blocks < sequential_first_analysis(measurement->method.analyses);
    return (open && (early || spent_s < limit_s)) || rough;
}

static void judge_and_show(CaseComparison *comparison) {
    Measurement *measurement = comparison->measurement;
    verdicts_compute(measurement, comparison->policy->gated_rows);
    Buf rows = {0};
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++)
        if (row->gated && row->pairs &&
            (row->verdict != VERDICT_SAME || !(measurement->spec.guards & METRIC_BIT(row->metric))))
            buf_printf(&rows, ", %s %+.1f%%", METRICS[row->metric].name, row->slowdown.pct);
    progress_status(comparison->sides->measuring->progress, "%s: %zu %s pairs in %.0f of %.0f s%s",
                    measurement->spec.name, comparison->pairs, pairing_name(measurement->method.pairing),
                    measurement->method.spent_s, current_limit_s(comparison), buf_text(&rows));
    buf_release(&rows);
}

/* Judging reads every sample, so a long comparison is judged after each 3% of growth. */
static bool is_due_for_judging(const CaseComparison *comparison) {
    return comparison->blocks % (comparison->blocks / 32 + 1) == 0;
}

static bool looks_far_slower(CaseComparison *comparison) {
    const Measurement *measurement = comparison->measurement;
    verdicts_compute(comparison->measurement, comparison->policy->gated_rows);
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++)
        if (row->gated && row->pairs && row->slowdown.pct > 2 * row->threshold_pct)
            return true;
    return false;
}

/* A doubt that the budget left unsettled counts against slicing. Broken output needs no times. */
static void settle_slicing(CaseComparison *comparison) {
    if (verdict_so_far(comparison->measurement) != VERDICT_BROKEN)
        case_comparison_fall_back_from(comparison, SLICING_DOUBTFUL);
    verdicts_compute(comparison->measurement, comparison->policy->gated_rows);
}

/* `next_s` is what the next block would take, and `usual_s` what most will. */
static bool usual_case_goes_on(CaseComparison *comparison, double next_s, double usual_s, Verdict worst) {
    const ComparisonPolicy *policy = comparison->policy;
    Method *method = &comparison->measurement->method;
    bool fixed = policy_is_fixed(policy), full = comparison->pairs >= MOST_PAIRS,
         stretches = comparison->blocks < USEFUL_BLOCKS &&
                     (policy->budget.stretches || (policy->insists && looks_far_slower(comparison))),
         last = (method->spent_s + next_s > current_limit_s(comparison) && !stretches) || full ||
                comparison->blocks == policy->fixed_blocks;
    if (policy->budget.stretches && comparison->blocks == USEFUL_BLOCKS)
        comparison->stretched_s = method->spent_s;
    if (!method->analyses && (last || comparison->blocks == FEWEST_ANALYSES)) {
        double block_pairs = (double)divide_up(MAX(comparison->pairs, 1), comparison->blocks),
               more = fmin((policy->budget.seconds - method->spent_s) / usual_s, MOST_PAIRS / block_pairs);
        method->analyses = sequential_analyses_for((double)comparison->blocks + fmax(more, stretches));
    }
    last |= comparison->blocks == method->analyses && !fixed;
    method->out_of_budget = last;
    if (!last && !is_due_for_judging(comparison))
        return true;
    judge_and_show(comparison);
    if (last) {
        settle_slicing(comparison);
        return !full && begin_overtime(comparison, next_s, worst);
    }
    if (fixed)
        return true;
    bool unproven = case_comparison_is_sliced(comparison) && !policy->pairing &&
                    slice_check_state(&comparison->check, NULL) != SLICING_VALID;
    return verdict_so_far(comparison->measurement) != VERDICT_BROKEN &&
           (unproven || is_open(comparison, worst));
}

static bool endurance_goes_on(CaseComparison *comparison, double next_s, Verdict worst) {
    const ComparisonPolicy *policy = comparison->policy;
    Measurement *measurement = comparison->measurement;
    Method *method = &measurement->method;
    bool timed = measurement->spec.endurance == ENDURANCE_TIMED,
         restarts = method->pairing == PAIRING_RESTARTING;
    size_t planned = case_endurance_requests(&measurement->spec);
    bool has_requests =
             age_of(comparison) >= planned && 2 * comparison->pairs >= policy->fixed_blocks * planned,
         full = comparison->pairs >= (timed ? MOST_ENDURANCE_REQUESTS : MAX(MOST_PAIRS, 2 * planned));
    /* With both sides loaded, the last block is cut to fit the time. */
    bool last = full ||
                method->spent_s + (restarts ? next_s : comparison->pair_s) > current_limit_s(comparison) ||
                (!timed && policy_is_fixed(policy) && has_requests);
    method->analyses =
        MAX(method->analyses,
            sequential_analyses_for(timed ? MOST_ENDURANCE_REQUESTS / (double)ENDURANCE_BLOCK_PAIRS
                                          : MOST_PAIRS / (double)ENDURANCE_BLOCK_PAIRS));
    method->out_of_budget = last;
    if (!last && !is_due_for_judging(comparison))
        return true;
    judge_and_show(comparison);
    if (last)
        return !full && begin_overtime(comparison, restarts ? next_s : comparison->pair_s, worst);
    Verdict verdict = verdict_so_far(measurement);
    if (timed || policy_is_fixed(policy))
        return true;
    if (method->overtime)
        return needs_overtime(comparison, worst);
    if (verdict_is_regression(verdict))
        return policy->thorough && !has_requests;
    return !has_requests || verdict == VERDICT_UNSURE;
}

static void conclude(CaseComparison *comparison) {
    Measurement *measurement = comparison->measurement;
    settle_slicing(comparison);
    Buf why = {0};
    if (case_comparison_is_sliced(comparison) && comparison->policy->pairing &&
        slice_check_state(&comparison->check, &why) >= SLICING_DOUBTFUL)
        run_add_finding(comparison->sides->measuring->run, "slicing-invalid",
                        "Leave --pairing out, and tokpace alternates whole requests.",
                        "the sliced times of %s may be too short: %s", measurement->spec.name,
                        buf_text(&why));
    buf_release(&why);
    verdicts_finish(measurement, comparison->policy->gated_rows);
    /* No budget would allow more pairs. */
    for (size_t i = 0; comparison->pairs >= MOST_PAIRS && i < measurement->row_count; i++)
        measurement->rows[i].more_s += INFINITY;
    measurement->complete = true;
}

bool stopping_goes_on(CaseComparison *comparison, double overhead_s, double load_s, Verdict *worst) {
    Method *method = &comparison->measurement->method;
    double restart_s = case_comparison_restart_s(comparison, load_s),
           next_s = comparison->pairs_s + (method->one_start ? 0 : restart_s);
    method->block_s += (restart_s + comparison->pairs_s - method->block_s) / (double)++comparison->blocks;
    /* A block with a check in it is longer than those that follow. */
    double usual_s =
        next_s -
        (case_comparison_is_sliced(comparison) ? fmin(comparison->pair_s, comparison->pairs_s / 2) : 0);
    case_comparison_begin_block(comparison);
    comparison->fewest_pairs = 0;
    method->spent_s += overhead_s;
    if (comparison->measurement->spec.endurance ? endurance_goes_on(comparison, next_s, *worst)
                                                : usual_case_goes_on(comparison, next_s, usual_s, *worst))
        return true;
    conclude(comparison);
    *worst = MAX(*worst, measurement_verdict(comparison->measurement));
    return false;
}
