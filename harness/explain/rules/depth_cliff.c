/* Finds a sudden rise of cost with the depth of the context. Attention normally makes the cost grow linearly
 * with depth. A cliff is faster growth than that, or a slowdown of head that appears only at depth. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"
#include "reports/render/change.h"

/* A smaller excess over the expected time may be only the scheduler's noise. */
#define LEAST_TOKEN_MS 2.0
#define LEAST_PROMPT_MS 30.0
/* A request of no more tokens than this in all has no depth to speak of. */
enum { SHALLOW_TOKENS = 384 };

static double depth_of(const Timing *timing) {
    return (double)timing->measurement->spec.depth;
}

static double cost_of(const Timing *timing, Metric metric) {
    if (metric == METRIC_GEN_TPS)
        return timing->token_ms;
    return timing->measurement->spec.has_prompt ? timing->first_ms : NAN;
}

/* The next shallower case with the same lengths and temperature, or NULL. */
static const Timing *shallower(const Timings *timings, const Timing *deep) {
    const Timing *best = NULL;
    for (const Timing *each = timings->items; deep && each < timings->items + timings->count; each++) {
        const Case *a = &each->measurement->spec, *b = &deep->measurement->spec;
        if (a->prompt_tokens == b->prompt_tokens && a->tokens == b->tokens &&
            a->sampling.temperature == b->sampling.temperature && a->depth < b->depth &&
            (!best || depth_of(each) > depth_of(best)))
            best = each;
    }
    return best;
}

static bool is_cliff(RuleContext *context, const Timing *deep, Metric metric) {
    const Timing *middle = shallower(&context->facts->timings, deep),
                 *shallow = shallower(&context->facts->timings, middle);
    if (!shallow || contention_is_high(&context->facts->contention))
        return false;
    /* Extrapolates a straight line through the two shallower cases, with 15% of room for their noise. */
    double slope = fmax(1.15 * cost_of(middle, metric) - cost_of(shallow, metric), 0) /
                   (depth_of(middle) - depth_of(shallow));
    double expected = 1.15 * fmax(cost_of(middle, metric), cost_of(shallow, metric)) +
                      slope * (depth_of(deep) - depth_of(middle));
    double cost = cost_of(deep, metric);
    double least =
        fmax(1.5 * expected, expected + (metric == METRIC_GEN_TPS ? LEAST_TOKEN_MS : LEAST_PROMPT_MS));
    context->ruled_out |= cost <= least;
    if (cost > least)
        rule_add_finding(context, false, 100 * (1 - expected / cost), NULL,
                         remedy_for(context, "depth-cliff", 0),
                         "%s takes %.1f ms at a depth of %.0f, %.1f at %.0f, and then %.1f at %.0f",
                         metric == METRIC_GEN_TPS ? "a token" : "the prompt", cost_of(shallow, metric),
                         depth_of(shallow), cost_of(middle, metric), depth_of(middle), cost, depth_of(deep));
    return cost > least;
}

static void apply(RuleContext *context) {
    const Timings *timings = &context->facts->timings;
    for (const Timing *deep = timings->items; deep < timings->items + timings->count; deep++)
        if (is_cliff(context, deep, METRIC_GEN_TPS) || is_cliff(context, deep, METRIC_TTFT_MS))
            return;
}

/* What the same requests lose at the least depth is lost at any depth, and the rest of the gap comes with it.
 */
static void explain(RuleContext *context, const Gap *gap) {
    const Case *spec = &gap->measurement->spec;
    const Timings *timings = &gap->slow->timings;
    const Timing *deep = timings_of_case(timings, gap->measurement), *shallow = shallower(timings, deep);
    while (shallower(timings, shallow))
        shallow = shallower(timings, shallow);
    context->ruled_out = deep && spec->depth + spec->prompt_tokens + spec->tokens <= SHALLOW_TOKENS;
    const MetricComparison *row = shallow ? measurement_row(shallow->measurement, gap->row->metric) : NULL;
    if (!gap->is_time || !row || !row->pairs || !gap_divides_into_parts(gap, gap->measurement))
        return;
    Slowdown there = slowdown_of_side(row, gap->slow_side);
    context->ruled_out |= there.low > (1 - NEGLIGIBLE_SHARE) * gap->slowdown.pct;
    if (!(there.high < gap->slowdown.pct / 3))
        return;
    char *deep_size = change_size_text(change_of_slowdown(row->metric, gap->slowdown)),
         *shallow_size = change_size_text(change_of_slowdown(row->metric, there));
    rule_add_cause(context, gap, there.high < gap->slowdown.low, 1 - there.pct / gap->slowdown.pct,
                   remedy_for(context, "depth-cliff", 0), "%s is %s at a depth of %.0f, against %s at %.0f",
                   metric_plain_name(row->metric), deep_size, depth_of(deep), shallow_size,
                   depth_of(shallow));
    free(shallow_size);
    free(deep_size);
}

const Rule DEPTH_CLIFF_RULE = {.code = "depth-cliff", .apply = apply, .explain = explain};
