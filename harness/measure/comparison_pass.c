#include "harness/measure/comparison_pass.h"

#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/measure/comparison_support.h"
#include "harness/measure/pairing_choice.h"
#include "harness/measure/stopping.h"
#include "harness/measure/support.h"

/* A guard case needs no restarts between its blocks, so many short ones give its verdict soonest. */
#define GUARD_BLOCK_S 0.1

/* How one attempt at a pass ended. */
typedef enum {
    PASS_DONE,
    PASS_FAILED,
    PASS_FAILED_JOINING, /* while the follower was starting or warming up */
    PASS_GPU_SHORTFALL,  /* the follower got less of the GPU than it gets alone, so the sides must take turns
                          */
} PassOutcome;

static Run *run_of(const Comparison *comparison) {
    return comparison->sides->measuring->run;
}

static const TargetInfo *info_of(const Comparison *comparison, size_t side) {
    return &run_of(comparison)->targets[comparison->sides[side].target_index];
}

/* Gives the pairing to every unfinished case, except those that have a looser one already. */
static void loosen_pairing(Comparison *comparison, Pairing pairing, const char *reason) {
    if (pairing == PAIRING_RESTARTING)
        comparison->is_restarting = true;
    for (size_t i = 0; i < comparison->case_count; i++) {
        const Measurement *measurement = comparison->cases[i].measurement;
        if (!measurement->complete && measurement->method.pairing <= pairing)
            case_comparison_set_pairing(&comparison->cases[i], pairing, reason);
    }
}

/* How long the case's pairs should take in this pass. */
static double block_seconds(const Comparison *comparison, const CaseComparison *compared) {
    if (comparison->endurance_case)
        return stopping_limit_s(compared) - compared->measurement->method.spent_s;
    if (compared->measurement->spec.is_guard && !comparison->is_restarting)
        return GUARD_BLOCK_S;
    double restart_s = case_comparison_restart_s(compared, comparison_load_per_case_s(comparison));
    return plan_block_s(comparison->policy->budget, restart_s, compared->blocks);
}

/* Goes over to restarting if two targets like the leader, which is loaded and warm, would not fit in memory.
 */
static void check_memory(Comparison *comparison) {
    const ProcessTree *tree = &comparison->sides[comparison->leader].target->child.tree;
    const char *model = info_of(comparison, BASE)->model_hash;
    bool one_model = model && text_equal(model, info_of(comparison, HEAD)->model_hash);
    int64_t peak_bytes = process_tree_peak_bytes(tree);
    int64_t shared_bytes = one_model ? process_tree_mapped_bytes(tree) : 0;
    if (plan_both_fit(peak_bytes, shared_bytes, comparison->available_bytes))
        return;
    char *reason = xprintf("%s takes %.0f MB, and two of it do not fit in the %.0f MB available",
                           side_name(comparison->leader), (double)peak_bytes / 1e6,
                           (double)comparison->available_bytes / 1e6);
    loosen_pairing(comparison, PAIRING_RESTARTING, reason);
    free(reason);
}

/* Adds all the remaining cases to the group if it is cheaper for them to use the same starts. */
static void widen_group(Comparison *comparison) {
    const ComparisonPolicy *policy = comparison->policy;
    double load_both_s = comparison_load_both_s(comparison);
    size_t remaining = 0;
    for (size_t i = comparison->group_first; i < comparison->case_count; i++)
        if (!comparison->cases[i].measurement->spec.endurance &&
            !comparison->cases[i].measurement->spec.is_guard)
            remaining++;
    /* After a regression the other cases get only a few blocks each, which cost less together. */
    bool is_brief = comparison->worst == VERDICT_SLOWER && policy_cuts_short(policy);
    if (is_brief || plan_shares_starts(policy->budget, load_both_s, remaining))
        comparison->group_end = comparison->case_count;
    if (policy->budget.may_extend && load_both_s > policy->budget.seconds / USEFUL_BLOCKS)
        progress_notice(comparison->sides->measuring->progress,
                        "Loading both targets takes %.0f s, and a verdict needs %d starts of each. --budget "
                        "sets a limit.",
                        load_both_s, USEFUL_BLOCKS);
}

static bool uses_gpu(const Comparison *comparison) {
    return placement_uses_gpu(&comparison->alone[BASE]) || placement_uses_gpu(&comparison->alone[HEAD]);
}

/* What a side gets of the GPU alone is read once, and only if tokpace will load both sides together. */
static bool needs_placement_alone(const Comparison *comparison) {
    for (size_t side = BASE; side <= HEAD; side++)
        if (comparison->alone[side].is_read || running_target_is_alive(&comparison->sides[side]) ||
            target_is_url(comparison->sides[side].target))
            return false;
    return !comparison->is_restarting;
}

static bool start_leader_alone(Comparison *comparison, Error *err) {
    size_t side = comparison->leader;
    return placement_start(&comparison->sides[side], comparison->hooks.read_log, &comparison->alone[side],
                           err);
}

/* If the first side ever to start uses a GPU, it is stopped and the other side becomes the leader. That shows
 * what each side gets of the GPU alone, before the two are ever loaded together. */
static bool start_leader(Comparison *comparison, Error *err) {
    RunningTarget *first = &comparison->sides[comparison->leader];
    if (!needs_placement_alone(comparison))
        return running_target_start(first, err);
    if (!start_leader_alone(comparison, err))
        return false;
    if (!uses_gpu(comparison))
        return true;
    running_target_stop(first);
    comparison->leader = 1 - comparison->leader;
    return start_leader_alone(comparison, err);
}

/* If the follower gets less of the GPU beside the leader than alone, the comparison goes over to restarting.
 * A pairing that the user asked for is kept instead, with a warning. */
static PassOutcome start_follower(Comparison *comparison, Error *err) {
    size_t side = 1 - comparison->leader;
    RunningTarget *follower = &comparison->sides[side];
    if (running_target_is_alive(follower) || comparison->is_restarting || !uses_gpu(comparison))
        return running_target_start(follower, err) ? PASS_DONE : PASS_FAILED_JOINING;
    Placement beside = {0};
    if (!placement_start(follower, comparison->hooks.read_log, &beside, err))
        return PASS_FAILED_JOINING;
    char *shortfall = placement_shortfall(&comparison->alone[side], &beside);
    if (!shortfall)
        return PASS_DONE;
    char *reason = xprintf("beside the other target, %s gets %s", side_name(side), shortfall);
    if (comparison->policy->pairing)
        run_add_finding(run_of(comparison), "gpu-shared",
                        "Leave --pairing out, and tokpace loads one at a time.", "%s", reason);
    else
        loosen_pairing(comparison, PAIRING_RESTARTING, reason);
    free(reason);
    free(shortfall);
    return comparison->is_restarting ? PASS_GPU_SHORTFALL : PASS_DONE;
}

/* Starts the leader and warms it up. When restarting, it also serves its half of each block and is stopped.
 */
static bool run_leader(Comparison *comparison, Error *err) {
    bool is_fresh = !running_target_is_alive(&comparison->sides[comparison->leader]);
    bool is_first_pass = comparison->passes == 0;
    if (!start_leader(comparison, err))
        return false;
    size_t side = comparison->leader;
    if (is_first_pass && !comparison->endurance_case && !comparison->current->measurement->spec.is_guard)
        widen_group(comparison);
    if (is_fresh || is_first_pass) {
        for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);) {
            comparison->current = compared;
            if (!case_comparison_warm_up(compared, side, err))
                return false;
        }
    }
    if (is_first_pass && is_fresh && !comparison->policy->pairing && !comparison->is_restarting)
        check_memory(comparison);
    if (!comparison->is_restarting) {
        case_comparison_rest(comparison->current, side);
        return true;
    }
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);) {
        comparison->current = compared;
        if (!case_comparison_lead(compared, side, block_seconds(comparison, compared) / 2, err))
            return false;
    }
    running_target_stop(&comparison->sides[side]);
    return true;
}

/* Starts the follower, and sends it the requests that the leader has had. */
static PassOutcome run_follower(Comparison *comparison, Error *err) {
    size_t side = 1 - comparison->leader;
    PassOutcome started = start_follower(comparison, err);
    if (started != PASS_DONE)
        return started;
    comparison_record_whether_alike(comparison);
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);) {
        comparison->current = compared;
        if (!case_comparison_follow(compared, side, err))
            return PASS_FAILED_JOINING;
    }
    case_comparison_rest(comparison->current, side);
    return PASS_DONE;
}

static PassOutcome attempt_pass(Comparison *comparison, Error *err) {
    if (!run_leader(comparison, err))
        return PASS_FAILED;
    PassOutcome followed = run_follower(comparison, err);
    if (followed != PASS_DONE || comparison->is_restarting)
        return followed;
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);) {
        comparison->current = compared;
        if (!case_comparison_pairs(compared, block_seconds(comparison, compared), err))
            return PASS_FAILED;
    }
    return PASS_DONE;
}

/* After a failure with the message in `err`, sets the comparison up to try a gentler pairing. Returns a
 * warning to give if that then works, which the caller frees, or NULL if there is nothing more to try. */
static char *prepare_retry(Comparison *comparison, PassOutcome outcome, const Error *err) {
    static const struct {
        Pairing pairing;
        const char *circumstance;
    } RETRIES[] = {
        [RETRY_ALTERNATING] = {PAIRING_ALTERNATING, "when sliced"},
        [RETRY_WITHOUT_FREEZING] = {PAIRING_ALTERNATING, "after being frozen"},
        [RETRY_RESTARTING] = {PAIRING_RESTARTING, "beside the other target"},
    };
    size_t side = comparison_failed_side(comparison);
    const RunningTarget *failed = &comparison->sides[side];
    Retry retry = pairing_choose_retry(&(FailureContext){.process = failed->state,
                                                         .is_url = target_is_url(failed->target),
                                                         .in_sliced_request = failed->last_request_sliced,
                                                         .while_joining = outcome == PASS_FAILED_JOINING,
                                                         .freezes_idle = comparison->current->freezes_idle,
                                                         .is_restarting = comparison->is_restarting,
                                                         .interrupted = interrupt_pending(),
                                                         .requested = comparison->policy->pairing});
    if (retry == RETRY_NONE)
        return NULL;
    char *reason = xprintf("%s failed %s", side_name(side), RETRIES[retry].circumstance);
    loosen_pairing(comparison, RETRIES[retry].pairing, reason);
    if (retry == RETRY_WITHOUT_FREEZING)
        for (size_t i = 0; i < comparison->case_count; i++)
            comparison->cases[i].freezes_idle = false;
    /* The retry must serve as many requests as the failed attempt did. Otherwise a crash that comes after
     * some number of requests would look cured by the new pairing. */
    comparison->current->fewest_pairs = failed->served + 1;
    comparison->leader = side;
    char *warning = xprintf("%s, and not when tried another way: %.*s", reason,
                            (int)strcspn(err->message, "\n"), err->message);
    free(reason);
    return warning;
}

static void discard_attempt(Comparison *comparison) {
    comparison_stop_both(comparison);
    running_target_clear_failure(&comparison->sides[BASE]);
    running_target_clear_failure(&comparison->sides[HEAD]);
    for (CaseComparison *compared = NULL; comparison_next_open(comparison, &compared);)
        case_comparison_abandon_block(compared);
}

/* Whether the failure may only mean that a side cannot serve the current case. */
static bool may_lack_support(const Comparison *comparison, const Error *err) {
    const Measurement *measurement = comparison->current->measurement;
    const Result *result = &measurement->results[comparison_failed_side(comparison)];
    return !comparison->current->is_served && support_explains_failure(&measurement->spec, result, err);
}

bool pass_run(Comparison *comparison, Error *err) {
    /* The leader is drawn for every second pass, and the other side leads the pass after it. That gives the
     * order ABBA, which cancels a steady drift in the machine's speed. */
    comparison->leader = comparison->passes % 2 ? 1 - comparison->leader : rng_below(&comparison->order, 2);
    char *warning = NULL;
    while (comparison_open_cases(comparison)) {
        PassOutcome outcome = attempt_pass(comparison, err);
        if (outcome == PASS_DONE)
            break;
        if (outcome != PASS_GPU_SHORTFALL && may_lack_support(comparison, err)) {
            discard_attempt(comparison);
            if (comparison_settle_lack(comparison, comparison->current, err))
                continue;
            free(warning);
            return false;
        }
        if (outcome != PASS_GPU_SHORTFALL) {
            free(warning);
            warning = prepare_retry(comparison, outcome, err);
            if (!warning)
                return false;
        }
        discard_attempt(comparison);
    }
    if (warning)
        run_add_finding(run_of(comparison), "pairing-failure",
                        "If the target also fails now and then by itself, that is a fault of its own.", "%s",
                        warning);
    free(warning);
    return true;
}
