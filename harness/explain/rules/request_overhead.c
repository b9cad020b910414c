/* Finds a fixed cost that each request pays before any work on its prompt. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

#define LARGE_FRACTION 0.3
#define LEAST_MS 30.0

/* Reports a head whose first token comes later, when work on the prompt does not account for the delay.
 * Returns whether it added a finding. */
static bool report_growth(RuleContext *context, const Breakdown *head) {
    const Timing *shortest = context->facts->timings.shortest;
    Breakdown base = timings_break_down(&context->base->timings);
    double added_ms = timing_added_cost(shortest, METRIC_TTFT_MS),
           grown_ms = head->ms[COST_OVERHEAD] - base.ms[COST_OVERHEAD];
    if (!shortest || !(added_ms >= 5 && grown_ms >= 0.7 * added_ms))
        return false;
    bool from_timers = head->from_timers[COST_OVERHEAD] && base.from_timers[COST_OVERHEAD];
    rule_add_finding(context, from_timers, 100 * fmin(grown_ms / shortest->first_ms, 1), NULL,
                     remedy_for(context, "request-overhead", 0),
                     "the time before work on the prompt grew from %.0f to %.0f ms, %s, and the first token "
                     "of %s came %.0f ms later",
                     base.ms[COST_OVERHEAD], head->ms[COST_OVERHEAD],
                     from_timers ? "going by its own prompt timer" : "going by two prompt lengths",
                     shortest->measurement->spec.name, added_ms);
    return true;
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Timing *shortest = facts->timings.shortest;
    Breakdown parts = timings_break_down(&facts->timings);
    double fixed_ms = parts.ms[COST_OVERHEAD];
    if (!shortest || (context->base && report_growth(context, &parts)))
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

const Rule REQUEST_OVERHEAD_RULE = {"request-overhead", apply};
