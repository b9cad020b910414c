#include "harness/measure/plan.h"

#include <math.h>

#include "results/record/case.h"

/* More blocks than this gain little, since the t distribution is then nearly normal. */
enum { AMPLE_BLOCKS = 20 };
/* This many blocks at the beginning are kept short, since the test then gains more from another block than
 * from more pairs in each. */
enum { SHORT_BLOCKS = 8 };
/* Plans use at most this fraction of the time or the memory, to leave a margin. */
#define USABLE_FRACTION 0.9

double plan_block_s(Budget budget, double restart_s, size_t blocks) {
    /* Aim at AMPLE_BLOCKS within the budget, but keep the pairs' time in proportion to the restart's. */
    double longest_s = (blocks < SHORT_BLOCKS ? 1.5 : 3) * restart_s;
    double block_s = fmin(fmax(budget.seconds / AMPLE_BLOCKS - restart_s, restart_s / 2), longest_s);
    /* A firm budget must hold USEFUL_BLOCKS, with the restarts between them. */
    if (!budget.may_extend)
        block_s = fmin(block_s,
                       (USABLE_FRACTION * budget.seconds - (USEFUL_BLOCKS - 1) * restart_s) / USEFUL_BLOCKS);
    /* However cheap a restart is, each process serves several requests, so that a stall has a chance to show.
     */
    double shortest_s = fmin(budget.seconds / 100, 1);
    return fmax(block_s, shortest_s);
}

bool plan_restarts(Budget budget, double restart_s, double pair_s) {
    /* If a restart costs less than one pair, leaving the restarts out would save too little to help. */
    return budget.may_extend || restart_s < pair_s ||
           (USEFUL_BLOCKS - 1) * restart_s + USEFUL_BLOCKS * pair_s <= USABLE_FRACTION * budget.seconds;
}

bool plan_shares_starts(Budget budget, double load_both_s, size_t cases) {
    return load_both_s > fmax(budget.seconds / (2 * AMPLE_BLOCKS), 1) &&
           plan_restarts(budget, load_both_s / (double)cases, 0);
}

double plan_soak_pause_s(double soak_s, double spent_s, size_t requests) {
    return fmax(soak_s * (double)requests / MOST_ENDURANCE_REQUESTS - spent_s, 0);
}

bool plan_both_fit(int64_t peak_bytes, int64_t shared_bytes, uint64_t available_bytes) {
    return !available_bytes ||
           (double)(2 * peak_bytes - shared_bytes) <= USABLE_FRACTION * (double)available_bytes;
}
