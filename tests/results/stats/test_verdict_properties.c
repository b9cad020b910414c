/* What must hold of a comparison's statistics for any samples. The samples are made from known costs, and the
 * expected values come from those and from symmetry. */
#include "results/stats/compare/noise.h"
#include "results/stats/compare/verdicts.h"
#include "results/stats/summary/summary.h"
#include "suites/workload/workload.h"
#include "tests/support/property.h"

enum { MOST_BLOCKS = 16, MOST_PAIRS_PER_BLOCK = 4, TOKENS = 5, REQUESTS = 4, GATED_ROWS = 2 };

/* Times are whole microseconds, so that scaling them is exact. */
typedef struct {
    int64_t first_us, gap_us;
} Cost;

typedef struct {
    Cost costs[MOST_BLOCKS][MOST_PAIRS_PER_BLOCK][2];
    size_t blocks, pairs_per_block;
    Method method;
} PairedCosts;

static double log_of(double pct) {
    return log1p(pct / 100);
}

/* The costs for the current seed. Their effect and their noise range from none to huge, and some have stalls.
 */
static PairedCosts random_costs(void) {
    static const double EFFECTS[] = {0, 0.01, -0.04, 0.04, -0.2, 0.2, -1, 1},
                        NOISES[] = {0, 0.002, 0.02, 0.2};
    Rng rng = rng_stream(1, seed);
    PairedCosts paired = {.blocks = 1 + rng_below(&rng, MOST_BLOCKS)};
    paired.pairs_per_block = 1 + rng_below(&rng, MOST_PAIRS_PER_BLOCK);
    paired.method = (Method){.pairing = (Pairing)(PAIRING_SLICED + seed % 3),
                             .out_of_budget = seed / 3 % 2,
                             .one_start = seed % 7 == 0,
                             .block_s = 2};
    paired.method.analyses = paired.blocks + 2 + rng_below(&rng, 20);
    double effect = EFFECTS[rng_below(&rng, COUNT_OF(EFFECTS))];
    double noise = NOISES[rng_below(&rng, COUNT_OF(NOISES))];
    for (size_t i = 0; i < paired.blocks * paired.pairs_per_block * 2; i++) {
        double level = exp((i % 2 == HEAD ? effect : 0) + (noise > 0 && !rng_below(&rng, 60)));
        Cost *cost = &paired.costs[i / 2 / paired.pairs_per_block][i / 2 % paired.pairs_per_block][i % 2];
        cost->first_us = llround(80000 * level * exp(noise * random_normal(&rng)));
        cost->gap_us = llround(20000 * level * exp(noise * random_normal(&rng)));
    }
    return paired;
}

static PairedCosts scaled(PairedCosts paired, int64_t base_factor, int64_t head_factor) {
    for (size_t i = 0; i < paired.blocks * paired.pairs_per_block * 2; i++) {
        Cost *cost = &paired.costs[i / 2 / paired.pairs_per_block][i / 2 % paired.pairs_per_block][i % 2];
        int64_t factor = i % 2 == HEAD ? head_factor : base_factor;
        *cost = (Cost){cost->first_us * factor, cost->gap_us * factor};
    }
    return paired;
}

static Sample request_of(Cost cost) {
    Sample sample = {.prompt_tokens = 32};
    for (int64_t token = 0; token < TOKENS; token++)
        sample_add_arrival(&sample, 1000 * (cost.first_us + token * cost.gap_us), 1);
    return sample;
}

static Run runs[2];

/* The measurement is valid until the same slot is used again. */
static Measurement *begin(size_t slot, const char *name, Method method) {
    run_release(&runs[slot]);
    Measurement *measurement = PUSH(runs[slot].measurements, runs[slot].measurement_count);
    *measurement = (Measurement){.result_count = 2, .method = method, .complete = true};
    assert_ok(case_set_name(&measurement->spec, name, &err));
    measurement->spec.gate = METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_GEN_TPS);
    return measurement;
}

static void add_sample(Measurement *measurement, size_t side, size_t block, Sample sample) {
    Result *result = &measurement->results[side];
    sample.start = sample.block = block;
    sample.sliced = measurement->method.pairing == PAIRING_SLICED;
    *PUSH(result->samples, result->sample_count) = sample;
}

static const MetricComparison *compute_rows(Measurement *measurement) {
    summary_figures(measurement);
    verdicts_compute(measurement, GATED_ROWS);
    verdicts_finish(measurement, GATED_ROWS);
    noise_assess(measurement, GATED_ROWS, 120);
    return measurement->rows;
}

/* The rows of gen_tps and ttft_ms. `first` is the side of the costs that becomes base. */
static const MetricComparison *rows_of(size_t slot, PairedCosts paired, size_t first) {
    Measurement *measurement = begin(slot, "pp32+tg5", paired.method);
    for (size_t block = 0; block < paired.blocks; block++)
        for (size_t i = 0; i < 2 * paired.pairs_per_block; i++)
            add_sample(measurement, i % 2, block, request_of(paired.costs[block][i / 2][i % 2 ^ first]));
    compute_rows(measurement);
    HOLDS(measurement->row_count == GATED_ROWS);
    return measurement->rows;
}

static void expect_equal_rows(const MetricComparison *a, const MetricComparison *b) {
    for (const MetricComparison *end = a + GATED_ROWS; a < end; a++, b++) {
        HOLDS(a->verdict == b->verdict && a->pairs == b->pairs && a->blocks == b->blocks);
        HOLDS(same(a->slowdown.pct, b->slowdown.pct) && same(a->spread, b->spread));
        HOLDS(same(a->slowdown.low, b->slowdown.low) && same(a->slowdown.high, b->slowdown.high));
    }
}

TEST(the_slowdown_is_the_geometric_mean_of_the_pairs_ratios) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = random_costs();
        paired.method.pairing = seed % 2 ? PAIRING_SLICED : PAIRING_ALTERNATING;
        double gaps = 1, firsts = 1, pairs = (double)(paired.blocks * paired.pairs_per_block);
        for (size_t i = 0; i < paired.blocks * paired.pairs_per_block; i++) {
            const Cost *pair = paired.costs[i / paired.pairs_per_block][i % paired.pairs_per_block];
            gaps *= (double)pair[HEAD].gap_us / (double)pair[BASE].gap_us;
            firsts *= (double)pair[HEAD].first_us / (double)pair[BASE].first_us;
        }
        const MetricComparison *rows = rows_of(0, paired, BASE);
        HOLDS(same(rows[0].slowdown.pct, 100 * pow(gaps, 1 / pairs) - 100));
        HOLDS(same(rows[1].slowdown.pct, 100 * pow(firsts, 1 / pairs) - 100));
    }
}

TEST(an_interval_holds_its_estimate_and_bears_out_its_verdict) {
    size_t verdicts[VERDICT_SLOWER + 1] = {0};
    for (seed = 0; seed < SEEDS; seed++) {
        const MetricComparison *rows = rows_of(0, random_costs(), BASE);
        for (const MetricComparison *row = rows; row < rows + GATED_ROWS; row++) {
            Slowdown is = row->slowdown;
            HOLDS(isfinite(is.pct) && -100 <= is.low && is.low <= is.pct && is.pct <= is.high);
            HOLDS((row->verdict == VERDICT_SLOWER) == (is.low > 0 && is.pct > 3));
            HOLDS(row->verdict != VERDICT_FASTER || (is.high < 0 && is.pct < -3));
            HOLDS(row->verdict != VERDICT_SAME || is.high < 3);
            HOLDS(row->verdict == VERDICT_UNSURE ? row->more_s > 0 : isnan(row->more_s));
            HOLDS(row->blocks >= 3 || row->verdict == VERDICT_UNSURE);
            verdicts[row->verdict]++;
        }
    }
    for (Verdict verdict = 0; verdict <= VERDICT_SLOWER; verdict++)
        assert_true(verdicts[verdict] > SEEDS / 10);
}

/* The threshold is not symmetric: 3.05% slower in one direction is 2.96% faster in the other. */
TEST(swapping_the_sides_mirrors_the_verdict) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = random_costs();
        const MetricComparison *rows[] = {rows_of(0, paired, BASE), rows_of(1, paired, HEAD)};
        for (size_t i = 0; i < 2 * GATED_ROWS; i++) {
            const MetricComparison *row = &rows[i % 2][i / 2], *mirror = &rows[1 - i % 2][i / 2];
            HOLDS(row->verdict != VERDICT_FASTER || mirror->verdict == VERDICT_SLOWER);
            HOLDS(row->verdict != VERDICT_SLOWER || mirror->verdict != VERDICT_SLOWER);
            if (paired.method.pairing == PAIRING_RESTARTING)
                continue;
            HOLDS(same(log_of(row->slowdown.pct), -log_of(mirror->slowdown.pct)));
            HOLDS(same(row->spread, mirror->spread));
            if (row->verdict == VERDICT_SLOWER && mirror->slowdown.pct < -3)
                HOLDS(mirror->verdict == VERDICT_FASTER &&
                      same(log_of(row->slowdown.low), -log_of(mirror->slowdown.high)));
        }
    }
}

TEST(a_slower_machine_changes_no_ratio_and_scales_each_figure) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = random_costs();
        expect_equal_rows(rows_of(0, paired, BASE), rows_of(1, scaled(paired, 37, 37), BASE));
        const Estimate *quick = runs[0].measurements->results->figures,
                       *slow = runs[1].measurements->results->figures;
        for (Metric metric = METRIC_PROMPT_TPS; metric <= METRIC_ITL_P99_MS; metric++) {
            double factor = metric <= METRIC_GEN_TPS ? 1.0 / 37 : 37;
            HOLDS(same(quick[metric].value * factor, slow[metric].value));
            HOLDS(same(quick[metric].low * factor, slow[metric].low));
            HOLDS(!(quick[metric].low > quick[metric].value) && !(quick[metric].high < quick[metric].value));
            HOLDS(isnan(quick[metric].value) == (quick[metric].absent != NULL));
        }
    }
}

TEST(a_slower_head_moves_the_estimate_by_its_factor_and_never_looks_better) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = random_costs();
        const MetricComparison *before = rows_of(0, paired, BASE),
                               *after = rows_of(1, scaled(paired, 10, 11), BASE);
        for (size_t i = 0; i < GATED_ROWS; i++) {
            HOLDS(paired.method.pairing == PAIRING_RESTARTING ||
                  same(100 + after[i].slowdown.pct, 1.1 * (100 + before[i].slowdown.pct)));
            HOLDS(before[i].verdict != VERDICT_SLOWER || after[i].verdict == VERDICT_SLOWER);
            HOLDS(after[i].verdict != VERDICT_FASTER || before[i].verdict == VERDICT_FASTER);
        }
    }
}

TEST(the_order_of_blocks_and_of_their_pairs_does_not_matter) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = random_costs(), reordered = paired;
        for (size_t block = 0; block < paired.blocks; block++)
            for (size_t i = 0; i < paired.pairs_per_block; i++)
                memcpy(reordered.costs[paired.blocks - 1 - block][(i + block) % paired.pairs_per_block],
                       paired.costs[block][i], sizeof paired.costs[block][i]);
        expect_equal_rows(rows_of(0, paired, BASE), rows_of(1, reordered, BASE));
    }
}

TEST(warm_ups_count_for_nothing) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = random_costs();
        rows_of(1, paired, BASE);
        Measurement *warmed = runs[1].measurements;
        for (size_t side = BASE; side <= HEAD; side++) {
            Sample cold = request_of((Cost){side == HEAD ? 9000000 : 50000, 70000});
            cold.warmup = true;
            add_sample(warmed, side, paired.blocks, cold);
        }
        expect_equal_rows(rows_of(0, paired, BASE), compute_rows(warmed));
        HOLDS(same(runs[0].measurements->results[HEAD].totals.total_s, warmed->results[HEAD].totals.total_s));
    }
}

TEST(copies_of_a_pair_within_its_block_add_no_certainty) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts single = random_costs(), copied = single;
        single.pairs_per_block = 1;
        for (size_t block = 0; block < copied.blocks; block++)
            for (size_t i = 1; i < copied.pairs_per_block; i++)
                memcpy(copied.costs[block][i], copied.costs[block][0], sizeof copied.costs[block][i]);
        Slowdown one = rows_of(0, single, BASE)->slowdown, many = rows_of(1, copied, BASE)->slowdown;
        HOLDS(same(one.low, many.low) && same(one.high, many.high));
    }
}

TEST(times_of_zero_give_no_figure_and_no_verdict) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = scaled(random_costs(), (int64_t)seed % 2, 0);
        Measurement *measurement = begin(0, "pp32+tg5", paired.method);
        for (size_t i = 0; i < 2 * (paired.blocks - 1); i++)
            add_sample(measurement, i % 2, i / 2, request_of(paired.costs[i / 2][0][i % 2]));
        compute_rows(measurement);
        HOLDS(measurement_verdict(measurement) == VERDICT_UNSURE);
        for (size_t i = 0; i < measurement->row_count; i++)
            HOLDS(!measurement->rows[i].pairs && isnan(measurement->rows[i].noise.threshold_pct));
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            HOLDS(measurement->results[HEAD].figures[metric].absent);
    }
}

static Sample round_of(Cost cost, size_t failed) {
    Sample sample = {.round = xcalloc(1, sizeof(Round))};
    for (size_t i = 0; i < REQUESTS; i++)
        *PUSH(sample.round->attempts, sample.round->count) =
            i < failed ? (Attempt){.ended = true, .failure = xstrdup("refused")}
                       : (Attempt){.ended = true, .sample = request_of(cost)};
    sample.round->failed = failed;
    sample_add_arrival(&sample, 1000 * (cost.first_us + TOKENS * cost.gap_us), (REQUESTS - failed) * TOKENS);
    return sample;
}

TEST(a_side_that_fails_requests_cannot_win_and_equal_failures_are_no_change) {
    for (seed = 0; seed < SEEDS; seed++) {
        PairedCosts paired = random_costs();
        paired.method.pairing = PAIRING_ALTERNATING;
        size_t failed[2] = {seed % (REQUESTS + 1), seed / (REQUESTS + 1) % (REQUESTS + 1)};
        Measurement *measurement = begin(0, "pp32+tg5@c4", paired.method);
        for (size_t i = 0; i < 2 * paired.blocks; i++)
            add_sample(measurement, i % 2, i / 2, round_of(paired.costs[i / 2][0][i % 2], failed[i % 2]));
        compute_rows(measurement);
        Verdict verdict = measurement_verdict(measurement);
        HOLDS(!failed[HEAD] || verdict != VERDICT_FASTER);
        HOLDS(failed[HEAD] <= failed[BASE] || verdict >= VERDICT_UNSURE);
        HOLDS(failed[HEAD] < REQUESTS || verdict >= VERDICT_UNSURE);
        const MetricComparison *last = &measurement->rows[measurement->row_count - 1];
        HOLDS((last->metric == METRIC_FAILED_PCT) == (failed[BASE] + failed[HEAD] > 0));
        if (last->metric == METRIC_FAILED_PCT)
            HOLDS((last->slowdown.pct > 0) == (failed[HEAD] > failed[BASE]) &&
                  (last->slowdown.pct < 0) == (failed[HEAD] < failed[BASE]));
        HOLDS(same(measurement->results[HEAD].figures[METRIC_FAILED_PCT].value, 25.0 * (double)failed[HEAD]));
    }
}

RUN_TESTS(T(the_slowdown_is_the_geometric_mean_of_the_pairs_ratios),
          T(an_interval_holds_its_estimate_and_bears_out_its_verdict),
          T(swapping_the_sides_mirrors_the_verdict),
          T(a_slower_machine_changes_no_ratio_and_scales_each_figure),
          T(a_slower_head_moves_the_estimate_by_its_factor_and_never_looks_better),
          T(the_order_of_blocks_and_of_their_pairs_does_not_matter), T(warm_ups_count_for_nothing),
          T(copies_of_a_pair_within_its_block_add_no_certainty),
          T(times_of_zero_give_no_figure_and_no_verdict),
          T(a_side_that_fails_requests_cannot_win_and_equal_failures_are_no_change))
