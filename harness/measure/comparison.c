#include "harness/measure/comparison.h"

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "harness/measure/comparison_pass.h"
#include "harness/measure/comparison_progress.h"
#include "harness/measure/comparison_support.h"
#include "harness/measure/stopping.h"
#include "results/stats/summary/summary.h"

/* Head is suspected of stalling once it has lost more time to stalls than base has, by this fraction of
 * base's total time. */
#define SUSPECTED_STALL_FRACTION 0.1

/* Whether head's start was slower than base's by more than one of the case's guards allows. */
static bool start_looks_slower(const Comparison *comparison, const Case *spec) {
    const RunningTarget *base = &comparison->sides[BASE], *head = &comparison->sides[HEAD];
    const struct {
        Metric metric;
        int64_t base_ns, head_ns;
    } times[] = {{METRIC_LOAD_MS, base->load_ns, head->load_ns},
                 {METRIC_FIRST_REQUEST_MS, base->first_request_ns, head->first_request_ns}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        double base_ms = ns_to_ms(times[i].base_ns), head_ms = ns_to_ms(times[i].head_ns);
        if (!(spec->guards & METRIC_BIT(times[i].metric)) || base_ms <= 0)
            continue;
        if (head_ms > base_ms * (1 + thresholds_pct(&spec->thresholds, times[i].metric, base_ms) / 100))
            return true;
    }
    return false;
}

static bool affords_restarts(const Comparison *comparison, const CaseComparison *compared) {
    Budget budget = comparison->policy->budget;
    /* Only more starts can prove that a start is slower, so they may use the overtime. */
    if (start_looks_slower(comparison, &compared->measurement->spec))
        budget.seconds *= OVERTIME_BUDGETS;
    double restart_s = case_comparison_restart_s(compared, comparison_load_per_case_s(comparison));
    return plan_restarts(budget, restart_s, compared->latest_pair_s);
}

/* Whether all of the group's blocks use one start of each side. An endurance case wants that, and a guard
 * case needs no more. Other cases settle for it after their first pass if none of them has time for restarts.
 */
static bool keeps_one_start(const Comparison *comparison) {
    if (comparison->is_restarting)
        return false;
    if (comparison->endurance_case || comparison->current->measurement->spec.is_guard)
        return true;
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);) {
        bool restarts = comparison->passes ? !compared->measurement->method.one_start
                                           : affords_restarts(comparison, compared);
        if (restarts)
            return false;
    }
    return true;
}

/* Stops the sides if the next pass needs fresh starts, charges each case with its part of the time, and
 * reports the cases that are now complete. */
static bool end_pass(Comparison *comparison, int64_t began_ns, Error *err) {
    bool one_start = keeps_one_start(comparison);
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);)
        compared->measurement->method.one_start = one_start;
    if (!one_start)
        comparison_stop_both(comparison);

    double overhead_s = ns_to_s(running_target_now_ns(comparison->sides) - began_ns);
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);)
        overhead_s -= compared->warmup_s + compared->pairs_s;
    overhead_s /= (double)comparison_open_cases(comparison);
    /* A budget counts from when both sides are first ready, so the first pass's starts are free. */
    double charged_s = comparison->passes ? overhead_s : 0;
    double load_s = comparison_load_per_case_s(comparison);

    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);) {
        Measurement *measurement = compared->measurement;
        double spent_before_s = measurement->method.spent_s;
        stopping_end_block(compared, charged_s, load_s, comparison->worst);
        measurement->elapsed_s += measurement->method.spent_s - spent_before_s + (overhead_s - charged_s);
        if (!measurement->complete)
            continue;
        comparison->worst = MAX(comparison->worst, measurement_verdict(measurement));
        if (!comparison->hooks.finished(comparison->hooks.context, measurement, err))
            return false;
    }
    comparison->passes++;
    return true;
}

static bool run_and_end_pass(Comparison *comparison, Error *err) {
    comparison_show_progress(comparison);
    int64_t began_ns = running_target_now_ns(comparison->sides);
    if (pass_run(comparison, err))
        return !comparison_open_cases(comparison) || end_pass(comparison, began_ns, err);
    /* If a target has never managed to start, the case is not to blame and is not named. */
    if (comparison->sides[comparison_failed_side(comparison)].starts || interrupt_pending())
        error_wrap(err, "case %s", comparison->current->measurement->spec.name);
    return false;
}

static void begin_group(Comparison *comparison, CaseComparison *first) {
    comparison->passes = 0;
    comparison->current = first;
    comparison->available_bytes = comparison->hooks.available_bytes();
    for (size_t side = BASE; side <= HEAD; side++)
        process_tree_reset_peak(&comparison->sides[side].target->child.tree);
}

/* Returns whether the case is skipped, and if so lists it as unchecked. Once the output is broken, no timing
 * means anything. Once a case is slower, a guard case or an endurance case could not change the verdict; but
 * a soak still runs, since the user asked for it by its length. */
static bool skip_if_pointless(Comparison *comparison, const Case *spec) {
    Verdict skipped_from =
        spec->endurance == ENDURANCE_COUNTED || spec->is_guard ? VERDICT_SLOWER : VERDICT_BROKEN;
    if (!policy_cuts_short(comparison->policy) || comparison->worst < skipped_from)
        return false;
    const char *verdict = verdict_name(comparison->worst);
    char *line = spec->endurance
                     ? xprintf("stalls, ageing and leaks (%s), since head is %s already", spec->name, verdict)
                     : xprintf("%s, since head is %s already", spec->name, verdict);
    strings_adopt(&comparison->sides->measuring->run->unchecked, line);
    return true;
}

/* Runs the endurance cases that are left, each on fresh starts. This may come between two passes of another
 * group, which can go on afterwards. */
static bool run_endurance_cases(Comparison *comparison, Error *err) {
    size_t passes = comparison->passes, leader = comparison->leader;
    bool ok = true;
    for (size_t i = 0; ok && i < comparison->case_count; i++) {
        CaseComparison *compared = &comparison->cases[i];
        const Measurement *measurement = compared->measurement;
        if (!measurement->spec.endurance || measurement->complete ||
            skip_if_pointless(comparison, &measurement->spec))
            continue;
        comparison_stop_both(comparison);
        comparison->endurance_case = compared;
        begin_group(comparison, compared);
        while (ok && !measurement->complete)
            ok = run_and_end_pass(comparison, err);
        comparison_stop_both(comparison);
    }
    comparison->endurance_case = NULL;
    comparison->passes = passes;
    comparison->leader = leader;
    return ok;
}

static bool has_endurance_case_left(const Comparison *comparison) {
    for (size_t i = 0; i < comparison->case_count; i++) {
        const Measurement *measurement = comparison->cases[i].measurement;
        if (measurement->spec.endurance == ENDURANCE_COUNTED && !measurement->complete)
            return true;
    }
    return false;
}

/* Rare stalls would keep an ordinary case unsure for its whole budget, and only an endurance case can prove
 * them. So the endurance cases are run early if head seems to stall. */
static bool should_run_endurance_now(const Comparison *comparison) {
    if (verdict_is_regression(comparison->worst) || !has_endurance_case_left(comparison))
        return false;
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);) {
        const Measurement *measurement = compared->measurement;
        Totals base = summary_totals(&measurement->results[BASE], &measurement->spec);
        Totals head = summary_totals(&measurement->results[HEAD], &measurement->spec);
        if (head.stalled_s - base.stalled_s > SUSPECTED_STALL_FRACTION * base.total_s)
            return true;
    }
    return false;
}

/* Measures the group that begins at `group_first` until all of its cases are complete, and sets `group_end`.
 * It passes over a guard case unless `of_guards`, and over any other if so. */
static bool run_group(Comparison *comparison, bool of_guards, Error *err) {
    CaseComparison *first = &comparison->cases[comparison->group_first];
    comparison->group_end = comparison->group_first + 1;
    const Case *spec = &first->measurement->spec;
    if (spec->endurance || spec->is_guard != of_guards || skip_if_pointless(comparison, spec))
        return true;
    if (!comparison_settle_known_lack(comparison, first, err))
        return FAIL_IN(err, "case %s", spec->name);
    begin_group(comparison, first);
    while (comparison_open_cases(comparison)) {
        if (!run_and_end_pass(comparison, err))
            return false;
        if (should_run_endurance_now(comparison) && !run_endurance_cases(comparison, err))
            return false;
    }
    return true;
}

static bool run_groups(Comparison *comparison, bool of_guards, Error *err) {
    for (comparison->group_first = 0; comparison->group_first < comparison->case_count;
         comparison->group_first = comparison->group_end)
        if (!run_group(comparison, of_guards, err))
            return false;
    return true;
}

/* For a user who asked for slicing: fails if the targets or the cases rule it out. */
static bool check_can_slice(const RunningTarget sides[2], const Run *run, Error *err) {
    for (size_t side = BASE; side <= HEAD; side++)
        if (!target_freezer(sides[side].target))
            return FAIL(err, "%s cannot be frozen, so it cannot be sliced",
                        run->targets[sides[side].target_index].label);
    for (size_t i = 0; i < run->measurement_count; i++)
        if (case_is_under_load(&run->measurements[i].spec) && !run->measurements[i].spec.is_guard)
            return FAIL(err, "%s is under load, which cannot be sliced; use --pairing alternating",
                        run->measurements[i].spec.name);
    for (size_t i = 0; i < run->measurement_count; i++)
        if ((case_gate(&run->measurements[i].spec) & WHOLE_REQUEST_METRICS) &&
            !run->measurements[i].spec.is_guard)
            return FAIL(err,
                        "%s gates a metric that slicing cannot measure, like the gaps between tokens; use "
                        "--pairing alternating",
                        run->measurements[i].spec.name);
    return true;
}

bool measure_comparison(RunningTarget sides[2], const ComparisonPolicy *policy, ComparisonHooks hooks,
                        Error *err) {
    Run *run = sides->measuring->run;
    if (policy->pairing == PAIRING_SLICED && !check_can_slice(sides, run, err))
        return false;
    Comparison comparison = {.sides = sides,
                             .policy = policy,
                             .hooks = hooks,
                             .cases = xcalloc(run->measurement_count, sizeof(CaseComparison)),
                             .case_count = run->measurement_count,
                             .order = rng_stream(~(uint64_t)run->seed, sides->measuring->requests),
                             .is_restarting = policy->pairing == PAIRING_RESTARTING};
    for (size_t i = 0; i < comparison.case_count; i++) {
        case_comparison_init(&comparison.cases[i], sides, &run->measurements[i], policy, &comparison.order);
        if (run->measurements[i].spec.guards & METRIC_BIT(METRIC_BROKEN_PCT))
            sides[HEAD].empty_reply = EMPTY_REPLY_IS_SAMPLE;
    }
    bool ok = run_groups(&comparison, false, err) && run_groups(&comparison, true, err) &&
              run_endurance_cases(&comparison, err);
    for (size_t i = 0; i < comparison.case_count; i++)
        case_comparison_release(&comparison.cases[i]);
    free(comparison.cases);
    return ok;
}
