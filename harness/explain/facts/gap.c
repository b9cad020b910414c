#include "harness/explain/facts/gap.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/stats/basic/t_distribution.h"

/* The chance that a part which is the same on both sides passes one of the two tests of its growth. */
#define FALSE_GROWTH_CHANCE 0.002
/* A part that is found by subtraction may be 0 or less, which has no logarithm. */
#define LEAST_PART_MS 0.001
/* With less of the gap than MOST_SHARE, a part must have this much more of it than of the fast side's time.
 */
#define LEAST_EXCESS_SHARE 0.15
#define MOST_SHARE 0.7

static double inverse_pct(double pct) {
    return isinf(pct) && pct > 0 ? -100 : 1e4 / (100 + fmax(pct, -100)) - 100;
}

Slowdown slowdown_of_side(const MetricComparison *row, size_t slow_side) {
    Slowdown of_head = row->slowdown;
    if (slow_side == HEAD || isnan(of_head.pct))
        return of_head;
    return (Slowdown){inverse_pct(of_head.pct), inverse_pct(of_head.high), inverse_pct(of_head.low)};
}

static double fast_cost_in(const MetricComparison *row, size_t slow_side) {
    return slow_side == HEAD ? row->base_cost : row->base_cost * (1 + row->slowdown.pct / 100);
}

Interval gap_added_in(const Gap *gap, const MetricComparison *row) {
    if (!row || !row->pairs)
        return (Interval){NAN, NAN, NAN};
    Slowdown slowdown = slowdown_of_side(row, gap->slow_side);
    double each_pct = fast_cost_in(row, gap->slow_side) / 100;
    return (Interval){each_pct * slowdown.pct, each_pct * slowdown.low, each_pct * slowdown.high};
}

static bool is_request_time(Metric metric) {
    const MetricInfo *info = &METRICS[metric];
    bool of_requests =
        info->scope == SCOPE_REQUEST || info->scope == SCOPE_ROUND || metric == METRIC_E2E_MEAN_MS;
    return of_requests && !info->spends && info->cost_unit && text_after(info->cost_unit, "ms");
}

static bool requests_look_slower(const Measurement *measurement, size_t slow_side) {
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++)
        if (row->gated && is_request_time(row->metric) && row->verdict == VERDICT_UNSURE &&
            slowdown_of_side(row, slow_side).pct > row->threshold_pct)
            return true;
    return false;
}

static Gap gap_of(const Facts sides[2], const Measurement *measurement, const MetricComparison *row) {
    size_t slow = row->verdict == VERDICT_FASTER ? BASE : HEAD;
    Gap gap = {.measurement = measurement,
               .row = row,
               .slow_side = slow,
               .fast_side = 1 - slow,
               .slow = &sides[slow],
               .fast = &sides[1 - slow],
               .slowdown = slowdown_of_side(row, slow),
               .fast_cost = fast_cost_in(row, slow)};
    gap.added = gap_added_in(&gap, row).estimate;
    gap.is_time = is_request_time(row->metric) && row->verdict != VERDICT_BROKEN && gap.added > 0;
    gap.slows_requests =
        gap.is_time || (row->metric == METRIC_FIRST_REQUEST_MS && requests_look_slower(measurement, slow));
    bool ends_at_first = (METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_PROMPT_TPS) | TTFT_PERCENTILES) &
                         METRIC_BIT(row->metric);
    gap.delays_first = gap.is_time && !metric_has(row->metric, NEEDS_TWO_TOKENS);
    gap.delays_later = gap.is_time && !ends_at_first && measurement->spec.tokens > 1;
    return gap;
}

static bool comes_before(const Gap *a, const Gap *b) {
    return a->is_time != b->is_time ? a->is_time : a->slowdown.pct > b->slowdown.pct;
}

static void insert_gap(Gaps *gaps, Gap gap) {
    Gap *at = PUSH(gaps->items, gaps->count);
    for (; at > gaps->items && comes_before(&gap, at - 1); at--)
        *at = at[-1];
    *at = gap;
}

static void add_gaps(Gaps *gaps, const Facts sides[2], bool regressions) {
    const Run *run = sides->run;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const MetricComparison *row = each->rows; each->complete && row < each->rows + each->row_count;
             row++)
            if (row->gated &&
                (regressions ? verdict_is_regression(row->verdict) : row->verdict == VERDICT_FASTER))
                insert_gap(gaps, gap_of(sides, each, row));
}

Gaps gaps_of(const Facts sides[2]) {
    Gaps gaps = {0};
    /* A calibration compares a target with itself, so whatever differs there is chance. */
    if (sides->run->kind != RUN_COMPARISON)
        return gaps;
    add_gaps(&gaps, sides, true);
    if (!gaps.count)
        add_gaps(&gaps, sides, false);
    return gaps;
}

PartTimes whole_request(const Timing *request) {
    return (PartTimes){request->first_ms, request->token_ms};
}

static double part_cost(const Sample *sample, const Case *spec, Metric metric, Part *part) {
    Timing request = timing_of_request(sample, spec);
    PartTimes times = part(&request);
    switch (metric) {
    case METRIC_TTFT_MS:
    case METRIC_PROMPT_TPS:
        return times.first_ms;
    case METRIC_GEN_TPS:
    case METRIC_ITL_P50_MS:
        return times.token_ms;
    case METRIC_E2E_MS:
    case METRIC_E2E_MEAN_MS:
        return times.first_ms + (request.tokens > 1 ? (request.tokens - 1) * times.token_ms : 0);
    default:
        return NAN;
    }
}

/* A part's cost on each side, in each of some pairs or blocks. */
typedef struct {
    double *fast, *slow;
    size_t count;
} Costs;

static Costs costs_with_room(size_t most) {
    double *both = xcalloc(2 * most + 1, sizeof *both);
    return (Costs){both, both + most, 0};
}

static void end_block(Costs *pairs, Costs *blocks) {
    if (!pairs->count)
        return;
    blocks->fast[blocks->count] = quantile_of(pairs->fast, pairs->count, 0.5);
    blocks->slow[blocks->count++] = quantile_of(pairs->slow, pairs->count, 0.5);
    pairs->count = 0;
}

/* The requests of one block share a start of each side, so only the blocks are independent. The caller frees
 * `fast`. */
static Costs block_costs(const Gap *gap, const Measurement *measurement, Part *part) {
    const Result *fast = &measurement->results[gap->fast_side], *slow = &measurement->results[gap->slow_side];
    size_t count = MIN(fast->sample_count, slow->sample_count);
    Costs pairs = costs_with_room(count), blocks = costs_with_room(count);
    for (size_t i = 0; i < count; i++) {
        if (i && slow->samples[i].block != slow->samples[i - 1].block)
            end_block(&pairs, &blocks);
        if (slow->samples[i].warmup || slow->samples[i].sliced)
            continue;
        pairs.fast[pairs.count] = part_cost(&fast->samples[i], &measurement->spec, gap->row->metric, part);
        pairs.slow[pairs.count] = part_cost(&slow->samples[i], &measurement->spec, gap->row->metric, part);
        if (isfinite(pairs.fast[pairs.count] + pairs.slow[pairs.count]))
            pairs.count++;
    }
    end_block(&pairs, &blocks);
    free(pairs.fast);
    return blocks;
}

static double half_width(MeanEstimate estimate, double tail) {
    return estimate.count > 1 ? t_upper_quantile(tail, estimate.df) * estimate.standard_error : INFINITY;
}

bool gap_divides_into_parts(const Gap *gap, const Measurement *measurement) {
    const Timing *slow = timings_of_case(&gap->slow->timings, measurement),
                 *fast = timings_of_case(&gap->fast->timings, measurement);
    return slow && fast && !timing_is_buffered(slow) && !timing_is_buffered(fast);
}

/* Noise that adds time is best judged on the differences, and noise that multiplies it on the ratios. */
PartGrowth gap_part_growth(const Gap *gap, const Measurement *measurement, Part *part) {
    PartGrowth result = {NAN, NAN, {NAN, NAN, NAN}, false, false};
    if (!gap->is_time || !gap_divides_into_parts(gap, measurement))
        return result;
    Costs blocks = block_costs(gap, measurement, part);
    size_t count = blocks.count;
    double *differences = xcalloc(2 * count + 1, sizeof *differences), *ratios = differences + count;
    for (size_t i = 0; i < count; i++) {
        differences[i] = blocks.slow[i] - blocks.fast[i];
        ratios[i] = log(fmax(blocks.slow[i], LEAST_PART_MS) / fmax(blocks.fast[i], LEAST_PART_MS));
    }
    if (count) {
        MeanEstimate difference = estimate_mean(differences, count), ratio = estimate_mean(ratios, count);
        double half = half_width(difference, 0.025);
        result.growth = (Interval){difference.mean, difference.mean - half, difference.mean + half};
        result.fast = estimate_mean(blocks.fast, count).mean;
        result.slow = estimate_mean(blocks.slow, count).mean;
        result.grew = quantile_of(differences, count, 0) > 0;
        result.is_sure = difference.mean > half_width(difference, FALSE_GROWTH_CHANCE) ||
                         ratio.mean > half_width(ratio, FALSE_GROWTH_CHANCE);
    }
    free(differences);
    free(blocks.fast);
    return result;
}

PartShare gap_part_share(const Gap *gap, Part *part) {
    PartGrowth own = gap_part_growth(gap, gap->measurement, part),
               whole = gap_part_growth(gap, gap->measurement, whole_request);
    PartShare result = {SHARE_UNCLEAR, own.fast, own.slow, NAN};
    /* Requests that do not show the gap, as when it comes from rare stalls, cannot show where it lies. */
    if (isnan(own.growth.estimate) || !(whole.growth.estimate >= gap->added / 2))
        return result;
    double share = own.growth.estimate / whole.growth.estimate;
    result.share = fmin(share, 1);
    bool stands_out =
        share >= MOST_SHARE || share >= fmax(LEAST_SHARE, own.fast / whole.fast + LEAST_EXCESS_SHARE);
    if (own.growth.high < NEGLIGIBLE_SHARE * fmin(gap->added, whole.growth.estimate))
        result.verdict = SHARE_NEGLIGIBLE;
    else if (stands_out && own.is_sure)
        result.verdict = SHARE_PROVEN;
    else if (share >= MOST_SHARE && own.grew && own.slow >= 3 * own.fast && whole.slow >= 1.5 * whole.fast)
        result.verdict = SHARE_SUSPECTED;
    return result;
}
