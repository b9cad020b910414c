#include "harness/measure/plan.h"

#include <math.h>

#include "results/record/case.h"

/* More blocks than this gain little, since the t distribution is then nearly normal. */
enum { AMPLE_BLOCKS = 20 };
/* Until there are this many, the test gains more from another block than from more pairs in one. */
enum { SHORT_BLOCKS = 8 };

double plan_block_s(Budget budget, double restart_s, size_t blocks) {
    /* However cheap a restart is, each process serves several requests, so that a stall has a chance to show.
     */
    double shortest_s = fmin(budget.seconds / 100, 1);
    double block_s = fmin(fmax(budget.seconds / AMPLE_BLOCKS - restart_s, restart_s / 2),
                          (blocks < SHORT_BLOCKS ? 1.5 : 3) * restart_s);
    if (!budget.stretches)
        block_s = fmin(block_s, (0.9 * budget.seconds - (USEFUL_BLOCKS - 1) * restart_s) / USEFUL_BLOCKS);
    return fmax(block_s, shortest_s);
}

bool plan_restarts(Budget budget, double restart_s, double pair_s) {
    /* Where the requests are what does not fit, one start would not help. */
    return budget.stretches || restart_s < pair_s ||
           (USEFUL_BLOCKS - 1) * restart_s + USEFUL_BLOCKS * pair_s <= 0.9 * budget.seconds;
}

bool plan_shares_starts(Budget budget, double load_both_s, size_t cases) {
    return load_both_s > fmax(budget.seconds / (2 * AMPLE_BLOCKS), 1) &&
           plan_restarts(budget, load_both_s / (double)cases, 0);
}

double plan_soak_pause_s(double soak_s, double spent_s, size_t requests) {
    return fmax(soak_s * (double)requests / MOST_ENDURANCE_REQUESTS - spent_s, 0);
}

bool plan_both_fit(int64_t peak_bytes, int64_t shared_bytes, uint64_t available_bytes) {
    return !available_bytes || (double)(2 * peak_bytes - shared_bytes) <= 0.9 * (double)available_bytes;
}
