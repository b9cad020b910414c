/* Finds a sudden rise of cost with the depth of the context. Attention normally makes the cost grow linearly
 * with depth. A cliff is faster growth than that, or a slowdown of head that appears only at depth. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* A smaller excess over the expected time may be only the scheduler's noise. */
#define LEAST_TOKEN_MS 2.0
#define LEAST_PROMPT_MS 30.0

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
    const MetricComparison *at_depth = timing_row(deep, metric),
                           *at_shallow = timing_row(shallow ? shallow : middle, metric);
    if (context->base && at_depth && at_shallow && at_depth->verdict == VERDICT_SLOWER &&
        at_shallow->slowdown.high < at_depth->slowdown.pct / 3) {
        rule_add_finding(context, true, 100 * at_depth->slowdown.pct / (100 + at_depth->slowdown.pct), NULL,
                         remedy_for(context, "depth-cliff", 0),
                         "%s is %.0f%% slower at a depth of %.0f, and %+.0f%% at %.0f", METRICS[metric].name,
                         at_depth->slowdown.pct, depth_of(deep), at_shallow->slowdown.pct,
                         depth_of(shallow ? shallow : middle));
        return true;
    }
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

const Rule DEPTH_CLIFF_RULE = {"depth-cliff", apply};
