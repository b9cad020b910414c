/* Attention costs more with each token of context. A cliff is a cost that grows faster than that, or only at
 * depth. */
#include <math.h>

#include "harness/explain/rules/rule.h"

/* A smaller excess may be the scheduler's. */
#define LEAST_TOKEN_MS 2.0
#define LEAST_PROMPT_MS 30.0

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] =
        "Check that the KV cache still fits where it was, and try another attention kernel or cache type.",
    [FAMILY_LLAMA_CPP] = "Try --flash-attn on and off, and --cache-type-k f16 --cache-type-v f16.",
    [FAMILY_OLLAMA] = "Try OLLAMA_FLASH_ATTENTION=1 and 0, and OLLAMA_KV_CACHE_TYPE=f16.",
    [FAMILY_LLAMA_CPP_PYTHON] = "Try flash_attn on and off, and leave type_k and type_v at f16.",
    [FAMILY_VLLM] = "Try another VLLM_ATTENTION_BACKEND, and --kv-cache-dtype auto.",
};

static double depth_of(const Timing *timing) {
    return (double)timing->measurement->spec.depth;
}

static double cost_of(const Timing *timing, Metric metric) {
    return metric == METRIC_GEN_TPS               ? timing->token_ms
           : timing->measurement->spec.has_prompt ? timing->first_ms
                                                  : NAN;
}

/* The next shallower case that asks the same, or NULL. */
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
    const MetricComparison *here = timing_row(deep, metric),
                           *above = timing_row(shallow ? shallow : middle, metric);
    if (context->base && here && above && here->verdict == VERDICT_SLOWER &&
        above->slowdown.high < here->slowdown.pct / 3) {
        rule_conclude(context, true, 100 * here->slowdown.pct / (100 + here->slowdown.pct), NULL,
                      remedy_for(context, REMEDIES, 0),
                      "%s is %.0f%% slower at a depth of %.0f, and %+.0f%% at %.0f", METRICS[metric].name,
                      here->slowdown.pct, depth_of(deep), above->slowdown.pct,
                      depth_of(shallow ? shallow : middle));
        return true;
    }
    if (!shallow || contention_is_crowded(&context->facts->contention))
        return false;
    /* The straight line through the other two, with room for their noise. */
    double slope = fmax(1.15 * cost_of(middle, metric) - cost_of(shallow, metric), 0) /
                   (depth_of(middle) - depth_of(shallow)),
           expected = 1.15 * fmax(cost_of(middle, metric), cost_of(shallow, metric)) +
                      slope * (depth_of(deep) - depth_of(middle)),
           cost = cost_of(deep, metric);
    double least =
        fmax(1.5 * expected, expected + (metric == METRIC_GEN_TPS ? LEAST_TOKEN_MS : LEAST_PROMPT_MS));
    context->cleared |= cost <= least;
    if (cost > least)
        rule_conclude(context, false, 100 * (1 - expected / cost), NULL, remedy_for(context, REMEDIES, 0),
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
