/* Pure functions that decide how a comparison divides its time and memory.
 *
 * Speed differs from one start of a process to the next, so the statistically independent unit is a block:
 * some pairs, on fresh starts of both sides. Everywhere here, `restart_s` is what it costs one case to stop,
 * start and warm up both sides. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A verdict needs three blocks, and a fourth makes one much likelier. */
enum { USEFUL_BLOCKS = 4 };

typedef struct {
    double seconds;  /* for each case, counted from when both sides are first ready */
    bool may_extend; /* the user set no limit, so a case gets USEFUL_BLOCKS however long they take */
} Budget;

/* A case may take this many times its budget while it cannot rule out a large slowdown. */
enum { OVERTIME_BUDGETS = 3 };

/* How long the pairs of a block should take, when `blocks` others have gone before it. */
double plan_block_s(Budget budget, double restart_s, size_t blocks);
/* Whether to restart the sides for each block, when one pair takes `pair_s`. */
bool plan_restarts(Budget budget, double restart_s, double pair_s);
/* Whether that many cases should all use each start of the sides, instead of running one after another. */
bool plan_shares_starts(Budget budget, double load_both_s, size_t cases);
/* How long a soak of `soak_s` should pause before its next request, when it has lasted `spent_s` and sent
 * `requests`. The pauses spread the largest allowed number of requests over the whole soak. */
double plan_soak_pause_s(double soak_s, double spent_s, size_t requests);
/* Whether a second target like the first fits in memory beside it. `shared_bytes` are mapped from a file that
 * both use, and so are held only once. If `available_bytes` is 0 for unknown, it is assumed to fit. */
bool plan_both_fit(int64_t peak_bytes, int64_t shared_bytes, uint64_t available_bytes);
