#include "harness/measure/comparison.h"

#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/interrupt.h"
#include "common/base/text.h"

/* A round is one block of each case in the group. The group is one case, unless starting is slow. */
typedef struct {
    Side *sides;
    const Rules *rules;
    ComparisonHooks hooks;
    Trial *trials;
    size_t count;
    size_t first, end; /* the group */
    size_t rounds;     /* that the group has finished */
    size_t leader;     /* the side that started first in the latest round */
    Rng order;
    Trial *current; /* whose request was sent last */
    bool joining;   /* the follower is starting or warming up */
    bool restarting, slower;
    uint64_t available_bytes;
    char *failure; /* the one that the current round is a second try after */
} Comparison;

/* The group's next case that is not finished, or NULL. A NULL `trial` gives the first. */
static Trial *next_open(const Comparison *comparison, Trial *trial) {
    for (trial = trial ? trial + 1 : comparison->trials + comparison->first;
         trial < comparison->trials + comparison->end; trial++)
        if (!trial->measurement->complete)
            return trial;
    return NULL;
}

static Bench *bench_of(const Comparison *comparison) {
    return comparison->sides->bench;
}

static size_t open_cases(const Comparison *comparison) {
    size_t count = 0;
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        count++;
    return count;
}

/* For every case that is not finished, unless it has a looser pairing already. */
static void loosen_pairing(Comparison *comparison, Pairing pairing, const char *reason) {
    comparison->restarting |= pairing == PAIRING_RESTARTING;
    for (Trial *trial = comparison->trials; trial < comparison->trials + comparison->count; trial++)
        if (!trial->measurement->complete && trial->measurement->method.pairing <= pairing)
            trial_set_pairing(trial, pairing, reason);
}

/* A side that has not loaded yet is taken to be like the other. */
static double load_both_s(const Comparison *comparison) {
    int64_t base_ns = comparison->sides[BASE].load_ns, head_ns = comparison->sides[HEAD].load_ns;
    return ns_to_s(base_ns && head_ns ? base_ns + head_ns : 2 * (base_ns + head_ns));
}

static double load_share_s(const Comparison *comparison) {
    return load_both_s(comparison) / (double)open_cases(comparison);
}

static double block_seconds(const Comparison *comparison, const Trial *trial) {
    return plan_block_s(comparison->rules->budget, trial_restart_s(trial, load_share_s(comparison)));
}

static void stop_both(Comparison *comparison) {
    side_stop(&comparison->sides[BASE]);
    side_stop(&comparison->sides[HEAD]);
}

/* Judged from the side that is loaded and warm. */
static void check_memory(Comparison *comparison) {
    const Subject *subjects = bench_of(comparison)->run->subjects;
    const ProcessTree *tree = &comparison->sides[comparison->leader].target->child.tree;
    const char *model = subjects[comparison->sides[BASE].subject].model_hash;
    bool one_model = model && text_equal(model, subjects[comparison->sides[HEAD].subject].model_hash);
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
    size_t left = comparison->count - comparison->first;
    if (plan_shares_starts(comparison->rules->budget, load_both_s(comparison), left))
        comparison->end = comparison->count;
    if (comparison->rules->budget.stretches &&
        load_both_s(comparison) > comparison->rules->budget.seconds / USEFUL_BLOCKS)
        progress_notice(bench_of(comparison)->progress,
                        "Loading both targets takes %.0f s, and a verdict needs %d starts of each. --budget "
                        "sets a limit.",
                        load_both_s(comparison), USEFUL_BLOCKS);
}

static bool run_leader(Comparison *comparison, Error *err) {
    size_t side = comparison->leader;
    bool fresh = !comparison->sides[side].running, opens = !comparison->rounds;
    if (!side_start(&comparison->sides[side], err))
        return false;
    if (opens)
        form_group(comparison);
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        if ((fresh || opens) && !trial_warm_up(comparison->current = trial, side, err))
            return false;
    if (opens && fresh && !comparison->rules->pairing && !comparison->restarting)
        check_memory(comparison);
    if (!comparison->restarting) {
        trial_rest(comparison->current, side);
        return true;
    }
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        if (!trial_lead(comparison->current = trial, side, block_seconds(comparison, trial) / 2, err))
            return false;
    side_stop(&comparison->sides[side]);
    return true;
}

static bool run_follower(Comparison *comparison, Error *err) {
    size_t side = 1 - comparison->leader;
    comparison->joining = true;
    if (!side_start(&comparison->sides[side], err))
        return false;
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        if (!trial_follow(comparison->current = trial, side, err))
            return false;
    trial_rest(comparison->current, side);
    comparison->joining = false;
    return true;
}

static bool run_round(Comparison *comparison, Error *err) {
    if (!run_leader(comparison, err) || !run_follower(comparison, err))
        return false;
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        if (!comparison->restarting &&
            !trial_pairs(comparison->current = trial, block_seconds(comparison, trial), err))
            return false;
    return true;
}

/* A side may have failed because of how it was measured. Chooses a gentler way, if there is one that has not
 * been tried; a side that is simply broken fails there too. */
static bool choose_retry(Comparison *comparison, const Error *err) {
    size_t which = comparison->sides[HEAD].failed;
    const Side *side = &comparison->sides[which];
    Pairing asked = comparison->rules->pairing, next = PAIRING_ALTERNATING;
    const char *when = NULL;
    bool stops_freezing = false;
    if (interrupt_pending() || !side->failed || side->refused || target_is_url(side->target) ||
        comparison->restarting || asked == PAIRING_SLICED)
        return false;
    if (side->sliced) {
        when = "when sliced";
    } else if (side->was_frozen && !comparison->current->never_freezes) {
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
        comparison->trials[i].never_freezes |= stops_freezing;
    /* It must get as far as it had, or a fault that comes with age would be blamed on the pairing. */
    comparison->current->fewest_pairs = side->served + 1;
    comparison->leader = which;
    comparison->joining = false;
    return true;
}

static bool run_round_or_fall_back(Comparison *comparison, Error *err) {
    /* The order is drawn for every second round and then reversed: ABBA, which cancels a steady drift. */
    comparison->leader = comparison->rounds % 2 ? 1 - comparison->leader : rng_below(&comparison->order, 2);
    while (!run_round(comparison, err)) {
        if (!choose_retry(comparison, err))
            return false;
        stop_both(comparison);
        comparison->sides[BASE].failed = comparison->sides[HEAD].failed = false;
        for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
            trial_abandon_block(trial);
    }
    if (comparison->failure)
        run_add_finding(bench_of(comparison)->run, "pairing-failure",
                        "If the target also fails now and then by itself, that is a fault of its own.", "%s",
                        comparison->failure);
    free(comparison->failure);
    comparison->failure = NULL;
    return true;
}

/* Returns whether the sides are left running. */
static bool settle_restarts(Comparison *comparison) {
    bool one_start = !comparison->restarting;
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        one_start &= comparison->rounds
                         ? trial->measurement->method.one_start
                         : !plan_restarts(comparison->rules->budget,
                                          trial_restart_s(trial, load_share_s(comparison)), trial->pair_s);
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        trial->measurement->method.one_start = one_start;
    return one_start;
}

static bool end_round(Comparison *comparison, int64_t began_ns, Error *err) {
    if (!settle_restarts(comparison))
        stop_both(comparison);
    double overhead_s = ns_to_s(side_now_ns(comparison->sides) - began_ns),
           cases = (double)open_cases(comparison);
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));)
        overhead_s -= trial->warm_s + trial->pairs_s;
    double load_s = load_share_s(comparison);
    for (Trial *trial = NULL; (trial = next_open(comparison, trial));) {
        double before_s = trial->measurement->method.spent_s;
        /* The budget counts from when both sides are first ready. */
        bool open =
            trial_end_block(trial, comparison->rounds ? overhead_s / cases : 0, load_s, &comparison->slower);
        trial->measurement->elapsed_s +=
            trial->measurement->method.spent_s - before_s + (comparison->rounds ? 0 : overhead_s / cases);
        if (!open && !comparison->hooks.finished(comparison->hooks.context, trial->measurement, err))
            return false;
    }
    comparison->rounds++;
    return true;
}

static bool run_group(Comparison *comparison, Error *err) {
    comparison->end = comparison->first + 1;
    comparison->rounds = 0;
    comparison->current = &comparison->trials[comparison->first];
    comparison->available_bytes = comparison->hooks.available_bytes();
    progress_status(bench_of(comparison)->progress, "%s: starting and warming up",
                    comparison->current->measurement->spec.name);
    for (size_t side = BASE; side <= HEAD; side++)
        process_tree_reset_peak(&comparison->sides[side].target->child.tree);
    while (open_cases(comparison)) {
        int64_t began_ns = side_now_ns(comparison->sides);
        if (!run_round_or_fall_back(comparison, err)) {
            const Side *failed = &comparison->sides[comparison->sides[HEAD].failed];
            return (failed->starts || interrupt_pending()) &&
                   FAIL_IN(err, "case %s", comparison->current->measurement->spec.name);
        }
        if (!end_round(comparison, began_ns, err))
            return false;
    }
    return true;
}

static void choose_pairing(Trial *trial) {
    if (trial->rules->pairing)
        trial_set_pairing(trial, trial->rules->pairing, "that was asked for");
    else if (case_is_under_load(&trial->measurement->spec))
        trial_set_pairing(trial, PAIRING_ALTERNATING, "a round of requests runs whole");
    else if (case_gate(&trial->measurement->spec) & GPU_METRICS)
        trial_set_pairing(trial, PAIRING_ALTERNATING, "GPU use is gated, and needs whole requests");
    else if (case_gate(&trial->measurement->spec) & GAP_PERCENTILES)
        trial_set_pairing(trial, PAIRING_ALTERNATING,
                          "gaps between tokens are gated, and need whole requests");
    else
        trial_set_pairing(trial, PAIRING_SLICED,
                          "both targets fit in memory, and their work stops when they are frozen");
}

static bool check_rules(const Side sides[2], const Rules *rules, const Run *run, Error *err) {
    if (rules->pairing != PAIRING_SLICED)
        return true;
    for (size_t side = BASE; side <= HEAD; side++)
        if (!target_freezer(sides[side].target))
            return FAIL(err, "%s cannot be frozen, so it cannot be sliced",
                        run->subjects[sides[side].subject].label);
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

bool measure_comparison(Side sides[2], const Rules *rules, ComparisonHooks hooks, Error *err) {
    Run *run = sides->bench->run;
    if (!check_rules(sides, rules, run, err))
        return false;
    Comparison comparison = {.sides = sides,
                             .rules = rules,
                             .hooks = hooks,
                             .restarting = rules->pairing == PAIRING_RESTARTING,
                             .trials = xcalloc(run->measurement_count, sizeof(Trial)),
                             .count = run->measurement_count,
                             .order = rng_stream(~(uint64_t)run->seed, sides->bench->requests)};
    for (size_t i = 0; i < comparison.count; i++) {
        comparison.trials[i] = (Trial){.sides = sides,
                                       .measurement = &run->measurements[i],
                                       .rules = rules,
                                       .order = {rng_next(&comparison.order)}};
        comparison.trials[i].slicer.order.state = rng_next(&comparison.order);
        choose_pairing(&comparison.trials[i]);
    }
    bool ok = true;
    for (; ok && comparison.first < comparison.count; comparison.first = comparison.end)
        ok = run_group(&comparison, err);
    for (size_t i = 0; i < comparison.count; i++)
        trial_release(&comparison.trials[i]);
    free(comparison.trials);
    free(comparison.failure);
    return ok;
}
