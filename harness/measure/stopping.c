#include "harness/measure/stopping.h"

#include <math.h>

#include "common/base/alloc.h"
#include "results/stats/judge.h"
#include "results/stats/sequential.h"
#include "results/stats/timecourse.h"

/* This bounds memory when requests are instant. No real difference needs more. */
enum { MOST_PAIRS = 8000 };
/* Once there is a regression, the overall verdict is settled. These are the parts of the budget that the rows
 * of that case and of the other cases still get. */
#define SHARE_AFTER_OWN_REGRESSION (1.0 / 4)
#define SHARE_AFTER_OTHER_REGRESSION (1.0 / 20)

double stopping_limit_s(const Trial *trial) {
    const Case *spec = &trial->measurement->spec;
    const Rules *rules = trial->rules;
    if (spec->endurance == ENDURANCE_TIMED)
        return spec->time_s;
    if (rules->fixed_s > 0)
        return spec->endurance ? OVERTIME_BUDGETS * rules->fixed_s : rules->fixed_s;
    return fmax(rules->budget.seconds, trial->stretched_s);
}

static double current_limit_s(const Trial *trial) {
    return stopping_limit_s(trial) * (trial->measurement->method.overtime ? OVERTIME_BUDGETS : 1);
}

/* Of the gated rows, whether or not the case is complete. */
static Verdict verdict_so_far(const Measurement *measurement) {
    Verdict verdict = VERDICT_SAME;
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++)
        verdict = row->gated ? MAX(verdict, row->verdict) : verdict;
    return verdict;
}

/* The pairs that the latest start of each side has served. */
static size_t age_of(const Trial *trial) {
    const Result *base = &trial->measurement->results[BASE];
    size_t age = 0;
    for (size_t i = base->sample_count;
         i && base->samples[i - 1].start == base->samples[base->sample_count - 1].start; i--)
        age += !base->samples[i - 1].warmup;
    return age;
}

/* Whether a slow target's endurance case has too few pairs to show a trend, and overtime would give enough. A
 * budget that was given is kept to. */
static bool needs_trend(const Trial *trial) {
    const Method *method = &trial->measurement->method;
    size_t age = age_of(trial);
    return trial->measurement->spec.endurance && trial->rules->budget.stretches &&
           method->pairing != PAIRING_RESTARTING &&
           age < MIN(FEWEST_TREND_REQUESTS, case_endurance_requests(&trial->measurement->spec)) &&
           method->spent_s * FEWEST_TREND_REQUESTS < OVERTIME_BUDGETS * stopping_limit_s(trial) * (double)age;
}

/* Stalls are rare, so those that are past their threshold can take longer to prove than to bound. */
static bool seems_to_stall(const Row *row) {
    return row->gated && (STALL_METRICS & METRIC_BIT(row->metric)) && row->verdict == VERDICT_UNSURE &&
           row->slowdown.pct > row->threshold_pct;
}

/* Whether more pairs could rule out a large slowdown that would otherwise hold up the comparison, or go
 * unseen.
 */
static bool needs_overtime(const Trial *trial, Verdict worst) {
    const Measurement *measurement = trial->measurement;
    bool could_be_large = needs_trend(trial);
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++)
        could_be_large |= (row->pairs && row_could_be_large(row)) || seems_to_stall(row);
    return could_be_large && !verdict_is_regression(MAX(worst, verdict_so_far(measurement)));
}

/* For a case that has reached its budget: goes into overtime if it needs that and a block of `next_s` fits.
 */
static bool begin_overtime(Trial *trial, double next_s, Verdict worst) {
    Method *method = &trial->measurement->method;
    double left_s = OVERTIME_BUDGETS * stopping_limit_s(trial) - method->spent_s;
    if (method->overtime || rules_are_fixed(trial->rules) ||
        trial->measurement->spec.endurance == ENDURANCE_TIMED || left_s < next_s ||
        !needs_overtime(trial, worst))
        return false;
    method->overtime = true;
    method->out_of_budget = false;
    double more = left_s / fmin(next_s, method->spent_s / (double)trial->blocks);
    method->looks = MAX(method->looks, sequential_looks_for((double)trial->blocks + fmin(more, MOST_PAIRS)));
    return true;
}

/* Whether another block would tell the user more. */
static bool is_open(Trial *trial, Verdict worst) {
    const Measurement *measurement = trial->measurement;
    if (measurement->method.overtime)
        return needs_overtime(trial, worst);
    double spent_s = measurement->method.spent_s, budget_s = trial->rules->budget.seconds;
    bool open = false, rough = false, slower = verdict_so_far(measurement) == VERDICT_SLOWER;
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++) {
        /* A row that still has no pairs after this many blocks will not get any. */
        open |= row->gated && judge_is_open(row) && (row->pairs || trial->blocks <= USEFUL_BLOCKS);
        rough |= row->gated && judge_is_rough(row);
    }
    /* A verdict can weaken again while its size is measured, and the limit then lapses. */
    if (!slower || trial->last_chance_s == 0)
        trial->last_chance_s = slower ? fmin(2 * spent_s, SHARE_AFTER_OWN_REGRESSION * budget_s) : 0;
    double limit_s = slower ? trial->last_chance_s : INFINITY;
    if (verdict_is_regression(worst) && trial->rules->thorough) {
        limit_s = fmin(limit_s, SHARE_AFTER_OWN_REGRESSION * budget_s);
    } else if (verdict_is_regression(worst)) {
        limit_s = fmin(limit_s, SHARE_AFTER_OTHER_REGRESSION * budget_s);
        rough &= spent_s < SHARE_AFTER_OTHER_REGRESSION * budget_s;
    }
    bool early = trial->blocks < sequential_first_look(measurement->method.looks);
    return (open && (early || spent_s < limit_s)) || rough;
}

static void judge_and_show(Trial *trial) {
    Measurement *measurement = trial->measurement;
    judge_rows(measurement, trial->rules->gated_rows);
    Buf rows = {0};
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++)
        if (row->gated && row->pairs &&
            (row->verdict != VERDICT_SAME || !(measurement->spec.guards & METRIC_BIT(row->metric))))
            buf_printf(&rows, ", %s %+.1f%%", METRICS[row->metric].name, row->slowdown.pct);
    progress_status(trial->sides->bench->progress, "%s: %zu %s pairs in %.0f of %.0f s%s",
                    measurement->spec.name, trial->pairs, pairing_name(measurement->method.pairing),
                    measurement->method.spent_s, current_limit_s(trial), buf_text(&rows));
    buf_release(&rows);
}

/* Judging reads every sample, so a long comparison is judged after each 3% of growth. */
static bool is_due_for_judging(const Trial *trial) {
    return trial->blocks % (trial->blocks / 32 + 1) == 0;
}

static bool looks_far_slower(Trial *trial) {
    const Measurement *measurement = trial->measurement;
    judge_rows(trial->measurement, trial->rules->gated_rows);
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++)
        if (row->gated && row->pairs && row->slowdown.pct > 2 * row->threshold_pct)
            return true;
    return false;
}

/* A doubt that the budget left unsettled counts against slicing. Broken output needs no times. */
static void settle_slicing(Trial *trial) {
    if (verdict_so_far(trial->measurement) != VERDICT_BROKEN)
        trial_fall_back_from(trial, SLICING_DOUBTFUL);
    judge_rows(trial->measurement, trial->rules->gated_rows);
}

/* `next_s` is what the next block would take, and `usual_s` what most will. */
static bool usual_case_goes_on(Trial *trial, double next_s, double usual_s, Verdict worst) {
    const Rules *rules = trial->rules;
    Method *method = &trial->measurement->method;
    bool fixed = rules_are_fixed(rules), full = trial->pairs >= MOST_PAIRS,
         stretches = trial->blocks < USEFUL_BLOCKS &&
                     (rules->budget.stretches || (rules->insists && looks_far_slower(trial))),
         last = (method->spent_s + next_s > current_limit_s(trial) && !stretches) || full ||
                trial->blocks == rules->fixed_blocks;
    if (rules->budget.stretches && trial->blocks == USEFUL_BLOCKS)
        trial->stretched_s = method->spent_s;
    if (!method->looks && (last || trial->blocks == FEWEST_LOOKS)) {
        double block_pairs = (double)divide_up(MAX(trial->pairs, 1), trial->blocks),
               more = fmin((rules->budget.seconds - method->spent_s) / usual_s, MOST_PAIRS / block_pairs);
        method->looks = sequential_looks_for((double)trial->blocks + fmax(more, stretches));
    }
    last |= trial->blocks == method->looks && !fixed;
    method->out_of_budget = last;
    if (!last && !is_due_for_judging(trial))
        return true;
    judge_and_show(trial);
    if (last) {
        settle_slicing(trial);
        return !full && begin_overtime(trial, next_s, worst);
    }
    if (fixed)
        return true;
    bool unproven =
        trial_is_sliced(trial) && !rules->pairing && slice_check_state(&trial->check, NULL) != SLICING_VALID;
    return verdict_so_far(trial->measurement) != VERDICT_BROKEN && (unproven || is_open(trial, worst));
}

static bool endurance_goes_on(Trial *trial, double next_s, Verdict worst) {
    const Rules *rules = trial->rules;
    Measurement *measurement = trial->measurement;
    Method *method = &measurement->method;
    bool timed = measurement->spec.endurance == ENDURANCE_TIMED,
         restarts = method->pairing == PAIRING_RESTARTING;
    size_t planned = case_endurance_requests(&measurement->spec);
    bool has_requests = age_of(trial) >= planned && 2 * trial->pairs >= rules->fixed_blocks * planned,
         full = trial->pairs >= (timed ? MOST_ENDURANCE_REQUESTS : MAX(MOST_PAIRS, 2 * planned));
    /* With both sides loaded, the last block is cut to fit the time. */
    bool last = full || method->spent_s + (restarts ? next_s : trial->pair_s) > current_limit_s(trial) ||
                (!timed && rules_are_fixed(rules) && has_requests);
    method->looks = MAX(method->looks,
                        sequential_looks_for(timed ? MOST_ENDURANCE_REQUESTS / (double)ENDURANCE_BLOCK_PAIRS
                                                   : MOST_PAIRS / (double)ENDURANCE_BLOCK_PAIRS));
    method->out_of_budget = last;
    if (!last && !is_due_for_judging(trial))
        return true;
    judge_and_show(trial);
    if (last)
        return !full && begin_overtime(trial, restarts ? next_s : trial->pair_s, worst);
    Verdict verdict = verdict_so_far(measurement);
    if (timed || rules_are_fixed(rules))
        return true;
    if (method->overtime)
        return needs_overtime(trial, worst);
    if (verdict_is_regression(verdict))
        return rules->thorough && !has_requests;
    return !has_requests || verdict == VERDICT_UNSURE;
}

static void conclude(Trial *trial) {
    Measurement *measurement = trial->measurement;
    settle_slicing(trial);
    Buf why = {0};
    if (trial_is_sliced(trial) && trial->rules->pairing &&
        slice_check_state(&trial->check, &why) >= SLICING_DOUBTFUL)
        run_add_finding(trial->sides->bench->run, "slicing-invalid",
                        "Leave --pairing out, and tokpace alternates whole requests.",
                        "the sliced times of %s may be too short: %s", measurement->spec.name,
                        buf_text(&why));
    buf_release(&why);
    judge_outlook(measurement, trial->rules->gated_rows);
    /* No budget would allow more pairs. */
    for (size_t i = 0; trial->pairs >= MOST_PAIRS && i < measurement->row_count; i++)
        measurement->rows[i].more_s += INFINITY;
    measurement->complete = true;
}

bool stopping_goes_on(Trial *trial, double overhead_s, double load_s, Verdict *worst) {
    Method *method = &trial->measurement->method;
    double restart_s = trial_restart_s(trial, load_s),
           next_s = trial->pairs_s + (method->one_start ? 0 : restart_s);
    method->block_s += (restart_s + trial->pairs_s - method->block_s) / (double)++trial->blocks;
    /* A block with a check in it is longer than those that follow. */
    double usual_s = next_s - (trial_is_sliced(trial) ? fmin(trial->pair_s, trial->pairs_s / 2) : 0);
    trial_begin_block(trial);
    trial->fewest_pairs = 0;
    method->spent_s += overhead_s;
    if (trial->measurement->spec.endurance ? endurance_goes_on(trial, next_s, *worst)
                                           : usual_case_goes_on(trial, next_s, usual_s, *worst))
        return true;
    conclude(trial);
    *worst = MAX(*worst, measurement_verdict(trial->measurement));
    return false;
}
