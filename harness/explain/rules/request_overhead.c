/* Finds a fixed cost that each request pays before any work on its prompt. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

#define LARGE_FRACTION 0.3
#define LEAST_MS 30.0
#define LEAST_GROWTH_MS 5.0

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Timing *shortest = facts->timings.shortest;
    Breakdown parts = timings_break_down(&facts->timings);
    double fixed_ms = parts.ms[COST_OVERHEAD];
    if (!shortest)
        return;

    /* `sure_ms` is a lower bound on the overhead. Without a timer, a short prompt is assumed to cost as much
     * as generating its tokens, because some kernels batch only longer prompts. */
    double sure_ms = fixed_ms;
    if (!parts.from_timers[COST_OVERHEAD] && facts->timings.greedy)
        sure_ms = fmin(shortest->first_ms - shortest->prompt_tokens * facts->timings.greedy->token_ms,
                       known_or_zero(fixed_ms));
    double least_ms = fmax(LEAST_MS, LARGE_FRACTION * shortest->first_ms);
    if (!(sure_ms >= least_ms) ||
        (!parts.from_timers[COST_OVERHEAD] && contention_is_high(&facts->contention))) {
        context->ruled_out = fixed_ms < least_ms;
        return;
    }
    bool remote =
        target_info_is_url(&facts->run->targets[facts->target_index]) && isnan(fact(facts, FACT_CPUS));
    char *load = shortest->timer_load_ms > fixed_ms / 2
                     ? xprintf(", and its own load timer has %.0f of them", shortest->timer_load_ms)
                     : xstrdup("");
    rule_add_finding(context, parts.from_timers[COST_OVERHEAD] && !remote,
                     100 * fixed_ms / shortest->first_ms, NULL, remedy_for(context, "request-overhead", 0),
                     "%.0f of the %.0f ms to the first token of %s are not work on the prompt%s%s", fixed_ms,
                     shortest->first_ms, shortest->measurement->spec.name, load,
                     remote ? "; they include the network" : "");
    free(load);
}

static PartTimes overhead(const Timing *request) {
    return (PartTimes){request->first_ms - request->timer_prompt_ms - known_or_zero(request->timer_sample_ms),
                       0};
}

/* Without a timer, the delay of the shortest prompt is set against that of the longest. A short prompt may
 * cost as much as generating its tokens, so slower generation is allowed for too. Other work on a prompt may
 * have a fixed cost as well, so this proves nothing. */
static void explain_by_lengths(RuleContext *context, const Gap *gap) {
    const Timings *timings = &gap->slow->timings;
    const Timing *shortest = timings->shortest, *longest = timings->longest, *greedy = timings->greedy;
    if (!shortest || gap->delays_later || longest->prompt_tokens < 4 * shortest->prompt_tokens ||
        (gap->measurement != shortest->measurement && gap->measurement != longest->measurement))
        return;
    PartGrowth near = gap_part_growth(gap, shortest->measurement, whole_request),
               far = gap_part_growth(gap, longest->measurement, whole_request);
    double token_ms =
        greedy ? gap_added_in(gap, measurement_row(greedy->measurement, METRIC_GEN_TPS)).estimate : 0;
    double each_ms =
        (far.growth.estimate - near.growth.estimate) / (longest->prompt_tokens - shortest->prompt_tokens);
    double fixed_ms = near.growth.estimate - shortest->prompt_tokens * fmax(fmax(each_ms, token_ms), 0);
    /* If the long prompt is slowed in the same proportion, then everything may be slower. */
    bool stands_out =
        near.growth.estimate / near.fast > 1.5 * far.growth.estimate / far.fast || far.fast < 1.5 * near.fast;
    double share = fixed_ms / (gap->measurement == shortest->measurement ? near : far).growth.estimate;
    if (near.grew && far.grew && stands_out && fixed_ms >= LEAST_GROWTH_MS && share >= 0.7)
        rule_add_cause(
            context, gap, false, share, remedy_for(context, "request-overhead", 0),
            "the first token came %.0f ms later after %.0f prompt tokens, and %.0f ms later after %.0f",
            near.growth.estimate, shortest->prompt_tokens, far.growth.estimate, longest->prompt_tokens);
}

static void explain(RuleContext *context, const Gap *gap) {
    if (!gap->delays_first) {
        context->ruled_out = gap->is_time && !case_is_under_load(&gap->measurement->spec);
        return;
    }
    PartShare part = gap_part_share(gap, overhead);
    context->ruled_out = part.verdict == SHARE_NEGLIGIBLE;
    /* On a busy machine more work also means more queueing, part of which falls outside the timers. */
    bool may_be_queueing = contention_is_high(&gap->slow->contention) && part.share < 0.7;
    if (part.verdict >= SHARE_SUSPECTED && !may_be_queueing)
        rule_add_cause(
            context, gap, part.verdict == SHARE_PROVEN, part.share,
            remedy_for(context, "request-overhead", 0),
            "the time before work on the prompt grew from %.1f to %.1f ms, going by its own prompt timer",
            fmax(part.fast, 0), part.slow);
    else if (isnan(part.slow))
        explain_by_lengths(context, gap);
}

const Rule REQUEST_OVERHEAD_RULE = {.code = "request-overhead", .apply = apply, .explain = explain};
