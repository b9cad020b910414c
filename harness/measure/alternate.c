#include "harness/measure/alternate.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/rng.h"

/* Restarting is worth it if the budget has room for this many, well above the five that a verdict needs. */
enum { RESTARTS_IN_BUDGET = 20 };
enum { MOST_PAIRS_IN_BLOCK = 32 };
/* Bounds memory when requests are instant. No real difference needs this many. */
enum { MOST_PAIRS = 8000 };

typedef struct {
    Side *sides;
    Measurement *measurement;
    Rng order;
    size_t block, pairs;
    size_t leader; /* the side that went first last time */
} Duel;

static double seconds_since(const Duel *duel, int64_t since_ns) {
    return ns_to_s(side_now_ns(duel->sides) - since_ns);
}

/* Both sides get the same request, and the one that waits is frozen. */
static bool run_pair(Duel *duel, const Case *spec, bool warmup, Error *err) {
    /* The order is drawn for every second pair and then reversed, so that going first favours neither. */
    if (!warmup)
        duel->leader = duel->pairs++ % 2 ? 1 - duel->leader : rng_below(&duel->order, 2);
    size_t first = warmup ? rng_below(&duel->order, 2) : duel->leader;
    Request request = bench_request(duel->sides->bench, spec);
    bool ok = true;
    for (size_t turn = 0; ok && turn < 2; turn++) {
        size_t which = first ^ turn;
        ok = side_measure(&duel->sides[which], &request, warmup, duel->block,
                          &duel->measurement->results[which], err);
        side_freeze(&duel->sides[which]);
    }
    request_release(&request);
    return ok;
}

static bool start_both(Duel *duel, Error *err) {
    size_t first = rng_below(&duel->order, 2);
    for (size_t turn = 0; turn < 2; turn++) {
        if (!side_start(&duel->sides[first ^ turn], err))
            return false;
        side_freeze(&duel->sides[first ^ turn]);
    }
    return true;
}

static bool warm_up_both(Duel *duel, const Case *spec, Error *err) {
    for (int64_t i = 0; i < spec->warmup; i++)
        if (!run_pair(duel, spec, true, err))
            return false;
    return true;
}

static void stop_both(Duel *duel) {
    side_stop(&duel->sides[BASE]);
    side_stop(&duel->sides[HEAD]);
}

static void show_progress(const Duel *duel, double spent_s, double budget_s) {
    const Measurement *measurement = duel->measurement;
    Buf rows = {0};
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++)
        if (row->gated && row->pairs)
            buf_printf(&rows, ", %s %+.1f%%", METRICS[row->metric].name, row->slowdown.pct);
    progress_status(duel->sides->bench->progress, "%s: %zu pairs in %.0f of %.0f s%s", measurement->spec.name,
                    duel->pairs, spent_s, budget_s, buf_text(&rows));
    buf_release(&rows);
}

/* One slower row settles the verdict. Rows that are still open then get as many blocks again, and no more. */
static bool is_decided(const Duel *duel, double threshold_pct, size_t *slower_since) {
    const Measurement *measurement = duel->measurement;
    bool open = false, slower = false;
    for (const Row *row = measurement->rows; row < measurement->rows + measurement->row_count; row++) {
        /* A row that still has no pairs after this many blocks will not get any. */
        open |= summary_row_is_open(row, threshold_pct) && (row->pairs || duel->block < 5);
        slower |= row->gated && row->verdict == VERDICT_SLOWER;
    }
    if (slower && !*slower_since)
        *slower_since = duel->block;
    return !open || (slower && duel->block >= 2 * *slower_since);
}

bool measure_alternating(Side sides[2], Measurement *measurement, Judging judging, double budget_s,
                         Error *err) {
    const Case *spec = &measurement->spec;
    const Case rewarming = case_for_rewarming(spec);
    Bench *bench = sides->bench;
    Duel duel = {.sides = sides,
                 .measurement = measurement,
                 .order = rng_stream(~(uint64_t)bench->run->seed, bench->requests)};
    measurement->pairing = "alternating";
    for (size_t i = 0; i < 2; i++)
        process_tree_reset_peak(&sides[i].target->child.tree);
    progress_status(bench->progress, "%s: starting and warming up", spec->name);
    if (!start_both(&duel, err))
        return false;
    int64_t began_ns = side_now_ns(sides);
    if (!warm_up_both(&duel, spec, err))
        return false;

    /* Speed differs from one start of a process to the next, so a block of pairs with starts of its own is
     * the independent unit. Its pairs take twice as long as the restart, if the budget has room. */
    double restart_s =
        case_restart_s(spec, sides[BASE].load_ns + sides[HEAD].load_ns, side_now_ns(sides) - began_ns);
    bool restarts = restart_s * RESTARTS_IN_BUDGET <= budget_s;
    double block_s = fmin(2 * restart_s, budget_s / RESTARTS_IN_BUDGET - restart_s);
    size_t block_pairs = 1, slower_since = 0;
    for (;;) {
        int64_t block_ns = side_now_ns(sides);
        if (restarts && duel.block) {
            stop_both(&duel);
            if (!start_both(&duel, err) || !warm_up_both(&duel, &rewarming, err))
                return false;
        }
        for (size_t i = 0; i < block_pairs; i++) {
            if (!run_pair(&duel, spec, false, err))
                return false;
            if (restarts && duel.pairs == 1)
                block_pairs =
                    (size_t)fmin(fmax(block_s / seconds_since(&duel, block_ns), 1), MOST_PAIRS_IN_BLOCK);
        }
        duel.block++;
        /* Judging reads every sample, so a long comparison is judged after each 2% of growth. */
        bool last = seconds_since(&duel, began_ns) + seconds_since(&duel, block_ns) > budget_s ||
                    duel.pairs >= MOST_PAIRS;
        if (!last && duel.block % (duel.block / 50 + 1))
            continue;
        summary_rows(measurement, judging);
        show_progress(&duel, seconds_since(&duel, began_ns), budget_s);
        if (last || is_decided(&duel, judging.threshold_pct, &slower_since))
            break;
    }
    if (restarts)
        stop_both(&duel);
    else
        run_add_finding(
            bench->run, "single-start", "A larger --budget allows restarts.",
            "%s was measured on one start of each target, since starting both takes %.2g s, so its "
            "intervals leave out the differences between starts",
            spec->name, restart_s);
    return true;
}
