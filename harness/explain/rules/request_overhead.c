/* A fixed cost for each request, before any work on its prompt. */
#include <math.h>

#include "common/util/alloc.h"
#include "harness/explain/rules/rule.h"

#define LARGE_SHARE 0.3
#define LEAST_MS 30.0

static Remedies REMEDIES = {
    [FAMILY_UNKNOWN] =
        "Look at what is done for each request before its prompt: loading, templates, queues, proxies.",
    [FAMILY_OLLAMA] = "It does that for each request, even with the model loaded; OLLAMA_KEEP_ALIVE=-1 only "
                      "saves reloading. Send fewer "
                      "and larger requests, or serve the file with llama-server.",
    [FAMILY_LOCALAI] = "Keep the model loaded, with --load-to-memory and without the idle watchdog.",
};

/* The first token came later, and the prompt's work does not account for it. */
static bool blame_growth(RuleContext *context, const Breakdown *head) {
    const Timing *brief = context->facts->timings.shortest;
    Breakdown base = timings_break_down(&context->base->timings);
    double added_ms = timing_added(brief, METRIC_TTFT_MS),
           grown_ms = head->ms[COST_OVERHEAD] - base.ms[COST_OVERHEAD];
    if (!brief || !(added_ms >= 5 && grown_ms >= 0.7 * added_ms))
        return false;
    bool own = head->own[COST_OVERHEAD] && base.own[COST_OVERHEAD];
    rule_conclude(context, own, 100 * fmin(grown_ms / brief->first_ms, 1), NULL,
                  remedy_for(context, REMEDIES, 0),
                  "the time before work on the prompt grew from %.0f to %.0f ms, %s, and the first token "
                  "of %s came %.0f ms later",
                  base.ms[COST_OVERHEAD], head->ms[COST_OVERHEAD],
                  own ? "going by its own prompt timer" : "going by two prompt lengths",
                  brief->measurement->spec.name, added_ms);
    return true;
}

static void apply(RuleContext *context) {
    const Facts *facts = context->facts;
    const Timing *brief = facts->timings.shortest;
    Breakdown parts = timings_break_down(&facts->timings);
    double fixed_ms = parts.ms[COST_OVERHEAD];
    if (!brief || (context->base && blame_growth(context, &parts)))
        return;

    /* Without a timer, a short prompt may cost as much as generating its tokens: some kernels need more to
     * batch. */
    double sure_ms = parts.own[COST_OVERHEAD] || !facts->timings.greedy
                         ? fixed_ms
                         : fmin(brief->first_ms - brief->prompt_tokens * facts->timings.greedy->token_ms,
                                isnan(fixed_ms) ? 0 : fixed_ms),
           least_ms = fmax(LEAST_MS, LARGE_SHARE * brief->first_ms);
    if (!(sure_ms >= least_ms) || (!parts.own[COST_OVERHEAD] && contention_is_crowded(&facts->contention))) {
        context->cleared = fixed_ms < least_ms;
        return;
    }
    bool far = target_info_is_url(&facts->run->targets[facts->target_index]) && isnan(fact(facts, FACT_CPUS));
    char *load = brief->own_load_ms > fixed_ms / 2
                     ? xprintf(", and its own load timer has %.0f of them", brief->own_load_ms)
                     : xstrdup("");
    rule_conclude(context, parts.own[COST_OVERHEAD] && !far, 100 * fixed_ms / brief->first_ms, NULL,
                  remedy_for(context, REMEDIES, 0),
                  "%.0f of the %.0f ms to the first token of %s are not work on the prompt%s%s", fixed_ms,
                  brief->first_ms, brief->measurement->spec.name, load,
                  far ? "; they include the network" : "");
    free(load);
}

const Rule REQUEST_OVERHEAD_RULE = {"request-overhead", apply};
