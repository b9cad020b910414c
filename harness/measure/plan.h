/* How a comparison divides its time and memory. Pure functions.
 *
 * Speed differs from one start of a process to the next, so the independent unit is a block: some pairs, with
 * starts of their own. `restart_s` is what stopping, starting and warming both sides costs one case. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A verdict needs three, and one more makes it much likelier. */
enum { USEFUL_BLOCKS = 4 };

typedef struct {
    double seconds; /* for each case, from when both sides are first ready */
    bool stretches; /* to USEFUL_BLOCKS, if those take longer */
} Budget;

/* A case takes up to this many budgets while it cannot rule out a large slowdown. */
enum { OVERTIME_BUDGETS = 3 };

/* How long a block's pairs should take, after `blocks` others. */
double plan_block_s(Budget budget, double restart_s, size_t blocks);
/* Whether to restart for each block, when one pair takes `pair_s`. */
bool plan_restarts(Budget budget, double restart_s, double pair_s);
/* Whether `cases` cases should share each start, and not be measured one after another. */
bool plan_shares_starts(Budget budget, double load_both_s, size_t cases);
/* When a soak that has lasted `spent_s` and sent `requests` may send the next, in seconds from now. */
double plan_soak_pause_s(double soak_s, double spent_s, size_t requests);
/* Whether a second target like the first fits beside it. What is mapped from one file is held once. */
bool plan_both_fit(int64_t peak_bytes, int64_t shared_bytes, uint64_t available_bytes);
