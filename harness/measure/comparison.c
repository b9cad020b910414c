#include "harness/measure/comparison.h"

#include <math.h>
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/measure/stopping.h"
#include "results/stats/summary/summary.h"

/* Head seems to stall once its stalls have taken this share of base's time more than base's own. */
#define SUSPECTED_STALL_SHARE 0.1

/* A round is one block of each case in the group. The group is one case, unless starting is slow. An
 * endurance case is always a group by itself. */
typedef struct {
    RunningTarget *sides;
    const ComparisonPolicy *policy;
    ComparisonHooks hooks;
    CaseComparison *cases_compared;
    size_t count;
    size_t first, end;        /* the group */
    CaseComparison *enduring; /* the endurance case that is the group for now, or NULL */
    size_t rounds;            /* that the group has finished */
    size_t leader;            /* the side that started first in the latest round */
    Rng order;
    CaseComparison *current; /* whose request was sent last */
    bool joining;            /* the follower is starting or warming up */
    bool restarting;
    bool squeezed; /* the follower got less of the GPU than it gets alone, and the round must begin again */
    Placement alone[2]; /* what each side gets while the other is not loaded */
    Verdict worst;      /* of the finished cases */
    uint64_t available_bytes;
    char *failure; /* the one that the current round is a second try after */
} Comparison;

/* The group's next case that is not finished, or NULL. A NULL `trial` gives the first. */
static CaseComparison *next_open(const Comparison *comparison, CaseComparison *compared) {
    if (comparison->enduring)
        return compared || comparison->enduring->measurement->complete ? NULL : comparison->enduring;
    for (compared = compared ? compared + 1 : comparison->cases_compared + comparison->first;
         compared < comparison->cases_compared + comparison->end; compared++)
        if (!compared->measurement->complete && !compared->measurement->spec.endurance)
            return compared;
    return NULL;
}

static MeasureContext *bench_of(const Comparison *comparison) {
    return comparison->sides->measuring;
}

static size_t open_cases(const Comparison *comparison) {
    size_t count = 0;
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
        count++;
    return count;
}

/* For every case that is not finished, unless it has a looser pairing already. */
static void loosen_pairing(Comparison *comparison, Pairing pairing, const char *reason) {
    comparison->restarting |= pairing == PAIRING_RESTARTING;
    for (CaseComparison *compared = comparison->cases_compared;
         compared < comparison->cases_compared + comparison->count; compared++)
        if (!compared->measurement->complete && compared->measurement->method.pairing <= pairing)
            case_comparison_set_pairing(compared, pairing, reason);
}

/* A side that has not loaded yet is taken to be like the other. */
static double load_both_s(const Comparison *comparison) {
    int64_t base_ns = comparison->sides[BASE].load_ns, head_ns = comparison->sides[HEAD].load_ns;
    return ns_to_s(base_ns && head_ns ? base_ns + head_ns : 2 * (base_ns + head_ns));
}

static double load_share_s(const Comparison *comparison) {
    return load_both_s(comparison) / (double)open_cases(comparison);
}

static double block_seconds(const Comparison *comparison, const CaseComparison *compared) {
    const Method *method = &compared->measurement->method;
    if (comparison->enduring)
        return stopping_limit_s(compared) * (method->overtime ? OVERTIME_BUDGETS : 1) - method->spent_s;
    return plan_block_s(comparison->policy->budget,
                        case_comparison_restart_s(compared, load_share_s(comparison)), compared->blocks);
}

static void stop_both(Comparison *comparison) {
    running_target_stop(&comparison->sides[BASE]);
    running_target_stop(&comparison->sides[HEAD]);
}

/* Judged from the side that is loaded and warm. */
static void check_memory(Comparison *comparison) {
    const TargetInfo *targets = bench_of(comparison)->run->targets;
    const ProcessTree *tree = &comparison->sides[comparison->leader].target->child.tree;
    const char *model = targets[comparison->sides[BASE].target_index].model_hash;
    bool one_model = model && text_equal(model, targets[comparison->sides[HEAD].target_index].model_hash);
    int64_t peak_bytes = process_tree_peak_bytes(tree);
    if (plan_both_fit(peak_bytes, one_model ? process_tree_mapped_bytes(tree) : 0,
                      comparison->available_bytes))
        return;
    char *reason = xprintf("%s takes %.0f MB, and two of it do not fit in the %.0f MB available",
                           side_name(comparison->leader), (double)peak_bytes / 1e6,
                           (double)comparison->available_bytes / 1e6);
    loosen_pairing(comparison, PAIRING_RESTARTING, reason);
    free(reason);
}

static void form_group(Comparison *comparison) {
    size_t left = 0;
    for (size_t i = comparison->first; i < comparison->count; i++)
        left += !comparison->cases_compared[i].measurement->spec.endurance;
    /* After a regression the other cases get only a few blocks, which cost less together. */
    bool is_brief = comparison->worst == VERDICT_SLOWER && !comparison->policy->thorough &&
                    !policy_is_fixed(comparison->policy);
    if (is_brief || plan_shares_starts(comparison->policy->budget, load_both_s(comparison), left))
        comparison->end = comparison->count;
    if (comparison->policy->budget.stretches &&
        load_both_s(comparison) > comparison->policy->budget.seconds / USEFUL_BLOCKS)
        progress_notice(bench_of(comparison)->progress,
                        "Loading both targets takes %.0f s, and a verdict needs %d starts of each. --budget "
                        "sets a limit.",
                        load_both_s(comparison), USEFUL_BLOCKS);
}

static bool uses_gpu(const Comparison *comparison) {
    return placement_uses_gpu(&comparison->alone[BASE]) || placement_uses_gpu(&comparison->alone[HEAD]);
}

static bool start_alone(Comparison *comparison, size_t side, Error *err) {
    return placement_start(&comparison->sides[side], comparison->hooks.read_log, &comparison->alone[side],
                           err);
}

/* If the first side to start takes the GPU, it is stopped and the other leads, so that it is known what each
 * gets alone before they are ever loaded together. */
static bool start_leader(Comparison *comparison, Error *err) {
    RunningTarget *leader = &comparison->sides[comparison->leader],
                  *follower = &comparison->sides[1 - comparison->leader];
    if (running_target_is_alive(leader) || running_target_is_alive(follower) || comparison->restarting ||
        target_is_url(leader->target) || target_is_url(follower->target) || comparison->alone[BASE].is_read ||
        comparison->alone[HEAD].is_read)
        return running_target_start(leader, err);
    if (!start_alone(comparison, comparison->leader, err))
        return false;
    if (!uses_gpu(comparison))
        return true;
    running_target_stop(leader);
    comparison->leader = 1 - comparison->leader;
    return start_alone(comparison, comparison->leader, err);
}

/* A pairing that was asked for stays, with a warning. */
static bool start_follower(Comparison *comparison, Error *err) {
    size_t side = 1 - comparison->leader;
    if (running_target_is_alive(&comparison->sides[side]) || comparison->restarting || !uses_gpu(comparison))
        return running_target_start(&comparison->sides[side], err);
    Placement beside = {0};
    if (!placement_start(&comparison->sides[side], comparison->hooks.read_log, &beside, err))
        return false;
    char *shortfall = placement_shortfall(&comparison->alone[side], &beside);
    if (!shortfall)
        return true;
    char *reason = xprintf("beside the other target, %s gets %s", side_name(side), shortfall);
    if (comparison->policy->pairing)
        run_add_finding(bench_of(comparison)->run, "gpu-shared",
                        "Leave --pairing out, and tokpace loads one at a time.", "%s", reason);
    else
        loosen_pairing(comparison, PAIRING_RESTARTING, reason);
    free(reason);
    free(shortfall);
    comparison->squeezed = comparison->restarting;
    return !comparison->squeezed;
}

/* It is known only once both sides have described themselves. */
static void note_likeness(Comparison *comparison) {
    const TargetInfo *targets = bench_of(comparison)->run->targets,
                     *base = &targets[comparison->sides[BASE].target_index],
                     *head = &targets[comparison->sides[HEAD].target_index];
    bool one_model = base->model_hash || head->model_hash ? text_equal(base->model_hash, head->model_hash)
                                                          : text_equal(base->model, head->model),
         one_engine = text_equal(base->kind, head->kind) && text_equal(base->engine, head->engine) &&
                      text_equal(json_text(base->settings, "route"), json_text(head->settings, "route"));
    for (size_t i = 0; i < comparison->count; i++)
        comparison->cases_compared[i].measurement->method.alike =
            comparison->policy->versions || (one_model && one_engine);
}

static bool run_leader(Comparison *comparison, Error *err) {
    bool fresh = !running_target_is_alive(&comparison->sides[comparison->leader]),
         opens = !comparison->rounds;
    if (!start_leader(comparison, err))
        return false;
    size_t side = comparison->leader;
    if (opens && !comparison->enduring)
        form_group(comparison);
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
        if ((fresh || opens) && !case_comparison_warm_up(comparison->current = compared, side, err))
            return false;
    if (opens && fresh && !comparison->policy->pairing && !comparison->restarting)
        check_memory(comparison);
    if (!comparison->restarting) {
        case_comparison_rest(comparison->current, side);
        return true;
    }
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
        if (!case_comparison_lead(comparison->current = compared, side,
                                  block_seconds(comparison, compared) / 2, err))
            return false;
    running_target_stop(&comparison->sides[side]);
    return true;
}

static bool run_follower(Comparison *comparison, Error *err) {
    size_t side = 1 - comparison->leader;
    comparison->joining = true;
    if (!start_follower(comparison, err))
        return false;
    note_likeness(comparison);
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
        if (!case_comparison_follow(comparison->current = compared, side, err))
            return false;
    case_comparison_rest(comparison->current, side);
    comparison->joining = false;
    return true;
}

static bool run_pass(Comparison *comparison, Error *err) {
    if (!run_leader(comparison, err) || !run_follower(comparison, err))
        return false;
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
        if (!comparison->restarting &&
            !case_comparison_pairs(comparison->current = compared, block_seconds(comparison, compared), err))
            return false;
    return true;
}

/* A side may have failed because of how it was measured. Chooses a gentler way, if there is one that has not
 * been tried; a side that is simply broken fails there too. */
static bool choose_retry(Comparison *comparison, const Error *err) {
    size_t which = comparison->sides[HEAD].failed;
    const RunningTarget *side = &comparison->sides[which];
    Pairing asked = comparison->policy->pairing, next = PAIRING_ALTERNATING;
    const char *when = NULL;
    bool stops_freezing = false;
    if (interrupt_pending() || !side->failed || side->refused || target_is_url(side->target) ||
        comparison->restarting || asked == PAIRING_SLICED)
        return false;
    if (side->last_request_sliced) {
        when = "when sliced";
    } else if (side->state == PROCESS_FAILED_AFTER_FREEZE && !comparison->current->never_freezes) {
        when = "after being frozen";
        stops_freezing = true;
    } else if (!asked && comparison->joining) {
        when = "beside the other target";
        next = PAIRING_RESTARTING;
    } else {
        return false;
    }
    char *reason = xprintf("%s failed %s", side_name(which), when);
    loosen_pairing(comparison, next, reason);
    free(comparison->failure);
    comparison->failure = xprintf("%s, and not when tried another way: %.*s", reason,
                                  (int)strcspn(err->message, "\n"), err->message);
    free(reason);
    for (size_t i = 0; i < comparison->count; i++)
        comparison->cases_compared[i].never_freezes |= stops_freezing;
    /* It must get as far as it had, or a fault that comes with age would be blamed on the pairing. */
    comparison->current->fewest_pairs = side->served + 1;
    comparison->leader = which;
    return true;
}

static bool run_pass_or_fall_back(Comparison *comparison, Error *err) {
    /* The order is drawn for every second round and then reversed: ABBA, which cancels a steady drift. */
    comparison->leader = comparison->rounds % 2 ? 1 - comparison->leader : rng_below(&comparison->order, 2);
    while (!run_pass(comparison, err)) {
        if (!comparison->squeezed && !choose_retry(comparison, err))
            return false;
        comparison->squeezed = comparison->joining = false;
        stop_both(comparison);
        running_target_clear_failure(&comparison->sides[BASE]);
        running_target_clear_failure(&comparison->sides[HEAD]);
        for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
            case_comparison_abandon_block(compared);
    }
    if (comparison->failure)
        run_add_finding(bench_of(comparison)->run, "pairing-failure",
                        "If the target also fails now and then by itself, that is a fault of its own.", "%s",
                        comparison->failure);
    free(comparison->failure);
    comparison->failure = NULL;
    return true;
}

/* Whether head's first start was slower than base's by more than a guard allows. */
static bool start_looks_slower(const Comparison *comparison, const Case *spec) {
    const RunningTarget *base = &comparison->sides[BASE], *head = &comparison->sides[HEAD];
    const struct {
        Metric metric;
        int64_t base_ns, head_ns;
    } times[] = {{METRIC_LOAD_MS, base->load_ns, head->load_ns},
                 {METRIC_FIRST_REQUEST_MS, base->first_request_ns, head->first_request_ns}};
    bool slower = false;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        double base_ms = ns_to_ms(times[i].base_ns);
        slower |= (spec->guards & METRIC_BIT(times[i].metric)) && base_ms > 0 &&
                  ns_to_ms(times[i].head_ns) >
                      base_ms * (1 + thresholds_pct(&spec->thresholds, times[i].metric, base_ms) / 100);
    }
    return slower;
}

/* A start that looks slower can be judged only by more starts, which may then take the overtime. */
static bool affords_restarts(const Comparison *comparison, const CaseComparison *compared) {
    Budget budget = comparison->policy->budget;
    budget.seconds *= start_looks_slower(comparison, &compared->measurement->spec) ? OVERTIME_BUDGETS : 1;
    return plan_restarts(budget, case_comparison_restart_s(compared, load_share_s(comparison)),
                         compared->pair_s);
}

/* Returns whether the sides are left running. */
static bool settle_restarts(Comparison *comparison) {
    bool one_start = !comparison->restarting;
    for (CaseComparison *compared = NULL;
         !comparison->enduring && (compared = next_open(comparison, compared));)
        one_start &= comparison->rounds ? compared->measurement->method.one_start
                                        : !affords_restarts(comparison, compared);
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
        compared->measurement->method.one_start = one_start;
    return one_start;
}

static bool end_pass(Comparison *comparison, int64_t began_ns, Error *err) {
    if (!settle_restarts(comparison))
        stop_both(comparison);
    double overhead_s = ns_to_s(running_target_now_ns(comparison->sides) - began_ns),
           cases = (double)open_cases(comparison);
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));)
        overhead_s -= compared->warm_s + compared->pairs_s;
    double load_s = load_share_s(comparison);
    for (CaseComparison *compared = NULL; (compared = next_open(comparison, compared));) {
        double before_s = compared->measurement->method.spent_s;
        /* The budget counts from when both sides are first ready. */
        bool open = stopping_goes_on(compared, comparison->rounds ? overhead_s / cases : 0, load_s,
                                     &comparison->worst);
        compared->measurement->elapsed_s +=
            compared->measurement->method.spent_s - before_s + (comparison->rounds ? 0 : overhead_s / cases);
        if (!open && !comparison->hooks.finished(comparison->hooks.context, compared->measurement, err))
            return false;
    }
    comparison->rounds++;
    return true;
}

static void begin_group(Comparison *comparison, CaseComparison *first) {
    comparison->rounds = 0;
    comparison->current = first;
    comparison->available_bytes = comparison->hooks.available_bytes();
    progress_status(bench_of(comparison)->progress, "%s: starting and warming up",
                    first->measurement->spec.name);
    for (size_t side = BASE; side <= HEAD; side++)
        process_tree_reset_peak(&comparison->sides[side].target->child.tree);
}

static bool run_and_end_pass(Comparison *comparison, Error *err) {
    int64_t began_ns = running_target_now_ns(comparison->sides);
    if (run_pass_or_fall_back(comparison, err))
        return end_pass(comparison, began_ns, err);
    const RunningTarget *failed = &comparison->sides[comparison->sides[HEAD].failed];
    return (failed->starts || interrupt_pending()) &&
           FAIL_IN(err, "case %s", comparison->current->measurement->spec.name);
}

/* Once the output is broken no time means anything. Once a case is slower, an endurance case could not change
 * the verdict, though a soak is what the user came for. */
static bool is_spared(Comparison *comparison, const CaseComparison *compared) {
    const Case *spec = &compared->measurement->spec;
    if (comparison->policy->thorough || policy_is_fixed(comparison->policy) ||
        comparison->worst < (spec->endurance == ENDURANCE_COUNTED ? VERDICT_SLOWER : VERDICT_BROKEN))
        return false;
    strings_adopt(&bench_of(comparison)->run->unchecked,
                  xprintf("%s%s%s, since head is %s already",
                          spec->endurance ? "stalls, ageing and leaks (" : "", spec->name,
                          spec->endurance ? ")" : "", verdict_name(comparison->worst)));
    return true;
}

/* Runs the endurance cases that are left, each on fresh starts. It may come between two rounds of a group. */
static bool run_endurance(Comparison *comparison, Error *err) {
    size_t rounds = comparison->rounds, leader = comparison->leader;
    bool ok = true;
    for (CaseComparison *compared = comparison->cases_compared;
         ok && compared < comparison->cases_compared + comparison->count; compared++) {
        if (!compared->measurement->spec.endurance || compared->measurement->complete ||
            is_spared(comparison, compared))
            continue;
        stop_both(comparison);
        begin_group(comparison, comparison->enduring = compared);
        while (ok && !compared->measurement->complete)
            ok = run_and_end_pass(comparison, err);
        stop_both(comparison);
    }
    comparison->enduring = NULL;
    comparison->rounds = rounds;
    comparison->leader = leader;
    return ok;
}

/* Rare stalls keep a short case unsure for its whole budget, and only an endurance case can prove them. */
static bool head_seems_to_stall(const Comparison *comparison) {
    bool waits = false, stalls = false;
    for (size_t i = 0; i < comparison->count; i++) {
        const Measurement *measurement = comparison->cases_compared[i].measurement;
        waits |= measurement->spec.endurance == ENDURANCE_COUNTED && !measurement->complete;
    }
    for (CaseComparison *compared = NULL; waits && (compared = next_open(comparison, compared));) {
        const Measurement *measurement = compared->measurement;
        Totals base = summary_totals(&measurement->results[BASE], &measurement->spec),
               head = summary_totals(&measurement->results[HEAD], &measurement->spec);
        stalls |= head.stalled_s - base.stalled_s > SUSPECTED_STALL_SHARE * base.total_s;
    }
    return stalls && !verdict_is_regression(comparison->worst);
}

static bool run_group(Comparison *comparison, Error *err) {
    CaseComparison *first = &comparison->cases_compared[comparison->first];
    comparison->end = comparison->first + 1;
    if (first->measurement->spec.endurance || is_spared(comparison, first))
        return true;
    begin_group(comparison, first);
    while (open_cases(comparison))
        if (!run_and_end_pass(comparison, err) ||
            (head_seems_to_stall(comparison) && !run_endurance(comparison, err)))
            return false;
    return true;
}

static void choose_pairing(CaseComparison *compared) {
    if (compared->measurement->spec.endurance && compared->policy->pairing <= PAIRING_SLICED)
        case_comparison_set_pairing(compared, PAIRING_ALTERNATING, "a stall shows only in whole requests");
    else if (compared->policy->pairing)
        case_comparison_set_pairing(compared, compared->policy->pairing, "that was asked for");
    else if (case_is_under_load(&compared->measurement->spec))
        case_comparison_set_pairing(compared, PAIRING_ALTERNATING, "a round of requests runs whole");
    else if (case_gate(&compared->measurement->spec) & GPU_METRICS)
        case_comparison_set_pairing(compared, PAIRING_ALTERNATING,
                                    "GPU use is gated, and needs whole requests");
    else if (case_gate(&compared->measurement->spec) & GAP_PERCENTILES)
        case_comparison_set_pairing(compared, PAIRING_ALTERNATING,
                                    "gaps between tokens are gated, and need whole requests");
    else
        case_comparison_set_pairing(compared, PAIRING_SLICED,
                                    "both targets fit in memory, and their work stops when they are frozen");
}

static bool check_rules(const RunningTarget sides[2], const ComparisonPolicy *policy, const Run *run,
                        Error *err) {
    if (policy->pairing != PAIRING_SLICED)
        return true;
    for (size_t side = BASE; side <= HEAD; side++)
        if (!target_freezer(sides[side].target))
            return FAIL(err, "%s cannot be frozen, so it cannot be sliced",
                        run->targets[sides[side].target_index].label);
    for (size_t i = 0; i < run->measurement_count; i++)
        if (case_is_under_load(&run->measurements[i].spec))
            return FAIL(err, "%s is under load, which cannot be sliced; use --pairing alternating",
                        run->measurements[i].spec.name);
    for (size_t i = 0; i < run->measurement_count; i++)
        if (case_gate(&run->measurements[i].spec) & GAP_PERCENTILES)
            return FAIL(
                err, "%s gates gaps between tokens, which slicing cannot measure; use --pairing alternating",
                run->measurements[i].spec.name);
    return true;
}

bool measure_comparison(RunningTarget sides[2], const ComparisonPolicy *policy, ComparisonHooks hooks,
                        Error *err) {
    Run *run = sides->measuring->run;
    if (!check_rules(sides, policy, run, err))
        return false;
    Comparison comparison = {.sides = sides,
                             .policy = policy,
                             .hooks = hooks,
                             .restarting = policy->pairing == PAIRING_RESTARTING,
                             .cases_compared = xcalloc(run->measurement_count, sizeof(CaseComparison)),
                             .count = run->measurement_count,
                             .order = rng_stream(~(uint64_t)run->seed, sides->measuring->requests)};
    for (size_t i = 0; i < comparison.count; i++) {
        comparison.cases_compared[i] = (CaseComparison){.sides = sides,
                                                        .measurement = &run->measurements[i],
                                                        .policy = policy,
                                                        .order = {rng_next(&comparison.order)}};
        comparison.cases_compared[i].slicer.order.state = rng_next(&comparison.order);
        choose_pairing(&comparison.cases_compared[i]);
        run->measurements[i].method.versions = policy->versions;
        if (run->measurements[i].spec.guards & METRIC_BIT(METRIC_BROKEN_PCT))
            sides[HEAD].empty_reply = EMPTY_REPLY_IS_SAMPLE;
    }
    bool ok = true;
    for (; ok && comparison.first < comparison.count; comparison.first = comparison.end)
        ok = run_group(&comparison, err);
    ok = ok && run_endurance(&comparison, err);
    for (size_t i = 0; i < comparison.count; i++)
        case_comparison_release(&comparison.cases_compared[i]);
    free(comparison.cases_compared);
    free(comparison.failure);
    return ok;
}
